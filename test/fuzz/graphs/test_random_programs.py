"""A slice of the graph fuzzer, and evidence that it would notice a fault."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import graph_nodes as ops
import numpy as np
import pytest
from element_types import DTYPES
from fuzz_graphs import failure_of, keep_shrunk
from graph_program import Program
from graph_trial import run_trial
from random_programs import random_program

SEEDS = range(160)
OP_REFERENCE = Path(__file__).parents[3] / "docs/reference/graph-ops.md"


@pytest.mark.parametrize("seed", SEEDS)
def test_random_graph(seed, tmp_path):
    program, oracle = random_program(seed)
    run_trial(program, tmp_path, oracle, assembles=seed % 20 == 0)


def test_the_generator_reaches_every_op_type_and_flag():
    wanted = set(re.findall(r"^(?:#+|\|) `?graph\.(\w+)", OP_REFERENCE.read_text(), re.M))
    assert {"fusion", "yield", "append", "matmul"} <= wanted
    # Only fuse-ops writes these.
    wanted -= {"fusion", "yield", "append"}
    wanted |= {*DTYPES, "sm_80", "sm_86", "sm_89", "sm_90a", "--schedule", "--precision", "--grad"}
    wanted |= {
        "--no-fusion",
        "--memory-budget",
        "--alias",
        "--capacity",
        "--dim",
        "empty",
        "symbol",
    }
    for seed in range(3000):
        program, _ = random_program(seed)
        wanted -= set(program.command_flags())
        for node in program.nodes:
            wanted -= {node.op, node.type, "empty" * (0 in node.shape)}
            wanted -= {"symbol" for size in node.shape if not isinstance(size, int)}
        if not wanted:
            return
    pytest.fail(f"never drawn: {sorted(wanted)}")


def test_a_seed_always_gives_the_same_program():
    first, second = (random_program(7)[0] for _ in range(2))
    assert (first.text(), first.command_flags()) == (second.text(), second.command_flags())


@dataclass(frozen=True)
class Miscompiled(Program):
    """Stands for a compiler that takes one op for another."""

    fault: tuple = ("", "")

    def text(self):
        return super().text().replace(*self.fault)


@pytest.mark.parametrize(
    "fault",
    [
        ("graph.max", "graph.min"),
        ("graph.erf", "graph.tanh"),
        ("graph.compare ge", "graph.compare gt"),
        ("graph.reduce sum", "graph.reduce max"),
        ("from <1>", "from <0>"),
        ("graph.matmul", "graph.matmul tf32"),
    ],
)
@pytest.mark.parametrize("flags", [{}, {"--grad": None}])
def test_a_wrong_op_is_noticed(fault, flags, tmp_path):
    numbers = np.random.default_rng(0)
    x, w, bias = (
        ops.given("f32", shape, [numbers.normal(size=shape)]) for shape in ([9, 8], [8, 9], [10])
    )
    y = ops.pointwise("max", x @ w * 0.25 + ops.slice_axis(bias, 0, 1, 9), 0).apply("erf")
    causal = ops.compare("ge", *(ops.iota("i32", y.shape, axis) for axis in (0, 1)))
    program = Miscompiled((ops.reduce("sum", ops.select(causal, y, 0), 1),), flags=flags)
    assert failure_of(program, tmp_path) is None
    assert "wrong result" in failure_of(replace(program, fault=fault), tmp_path).kind


def test_a_wrong_gradient_is_noticed(tmp_path):
    # The values are the same, but floor passes no gradient.
    whole = ops.given("f16", [40], [np.arange(1, 41)])
    program = Miscompiled((whole.apply("abs"),), fault=("graph.abs", "graph.floor"))
    assert failure_of(program, tmp_path) is None
    assert "grad_x0" in failure_of(replace(program, flags={"--grad": None}), tmp_path).detail


def test_a_failure_shrinks_to_the_op_at_fault(tmp_path):
    def has_fault(program):
        return len(program.nodes) > 20 and "graph.neg" in program.text()

    programs = (random_program(seed)[0] for seed in range(1000))
    faulty = (
        Miscompiled(**vars(each), fault=("graph.neg", "graph.abs"))
        for each in programs
        if has_fault(each)
    )
    program, failure = next(
        (each, found) for each in faulty if (found := failure_of(each, tmp_path / "trial"))
    )
    keep_shrunk(program, failure, tmp_path / "kept", tmp_path / "trial")
    text = (tmp_path / "kept/model.mlir").read_text()
    assert "graph.abs" in text
    assert text.count("= graph.") <= 3, text
    assert "wrong result" in (tmp_path / "kept/failure.txt").read_text()
