"""Decisions that keep the kernels of a large graph as small as those of a short one."""

import onnx
import onnx.parser
from driver_support import succeed


def fuse(inputs, layer, depth, *flags):
    """Returns the text of each region. `layer` makes `Y` of `X`, and `#` is its number."""
    body = " ".join(
        layer.replace("X", f"x{n}").replace("Y", f"x{n + 1}").replace("#", str(n))
        for n in range(depth)
    )
    header = '<ir_version: 10, opset_import: ["": 21]>'
    graph = f"main (float[rows,64] x0 {inputs}) => (float[rows,64] x{depth}) {{ {body} }}"
    onnx.save(onnx.parser.parse_model(f"{header} {graph}"), "model.onnx")
    text = succeed("compile", "model.onnx", "--target=sm_80", "--emit=fused", *flags).stdout
    return text.split("graph.fusion")[1:]


def test_a_broadcast_that_every_layer_reads_is_not_stored():
    layer = "m# = MatMul(X, w) a# = Add(m#, bias) Y = Relu(a#)"
    assert len(fuse(", float[64,64] w, float[64] bias", layer, 70)) == 70


def test_recomputing_does_not_reach_back_through_all_layers():
    def count_most_exps(depth):
        regions = fuse("", "s# = Softmax(X) Y = Add(X, s#)", depth, "--grad")
        return max(region.count("graph.exp") for region in regions)

    assert count_most_exps(48) == count_most_exps(24) <= 12
