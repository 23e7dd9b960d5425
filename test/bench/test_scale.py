"""The scale benchmark's graphs are valid and of the stated size, and it tells fast growth."""

import subprocess

import pytest
import scale


@pytest.mark.parametrize("name", scale.FAMILIES)
def test_graph_survives_simplifying(name):
    """A graph that folded away would measure nothing."""
    text = scale.FAMILIES[name].write(200)
    command = [scale.TOOL.with_name("tilefuse-opt"), "--simplify-graph"]
    simple = subprocess.check_output(command, input=text, text=True)
    assert simple.count(" = graph.") >= 0.9 * text.count(" = graph.")
    assert max(text.count(" = graph."), text.count("%in") // 2) >= 200


@pytest.mark.parametrize(
    ("seconds", "peak", "is_near_linear"), [(12, 300, True), (100, 300, False), (10, 3000, False)]
)
def test_growth_is_judged(seconds, peak, is_near_linear):
    usages = [scale.Usage(1, 1, 100), scale.Usage(seconds, seconds, peak)]
    row, verdict = scale.describe(scale.FAMILIES["layers"], usages)
    assert verdict == is_near_linear
    assert row[-1] == f"10, {seconds:.1f}, {peak / 100:.1f}"
