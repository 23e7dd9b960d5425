"""Small stand-ins for the files that the manual supposes a reader to have."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

SUM = """
!t = tensor<?xf32, #graph.dims<n>>
func.func @main(%a: !t, %b: !t) -> !t {
  %sum = graph.add %a, %b : !t
  return %sum : !t
}
"""


def save_model(path, nodes, inputs, outputs, weights):
    def declare(shapes):
        return [helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in shapes.items()]

    random = np.random.default_rng(0)
    initializers = [
        numpy_helper.from_array(random.normal(0, 0.2, shape).astype(np.float32), name)
        for name, shape in weights.items()
    ]
    graph = helper.make_graph(nodes, path.stem, declare(inputs), declare(outputs), initializers)
    opsets = [helper.make_opsetid("", 20)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)


def write_sample_files(folder):
    node = helper.make_node
    save_model(
        folder / "model.onnx",
        [
            node("MatMul", ["x", "up.weight"], ["raised"]),
            node("Relu", ["raised"], ["hidden"]),
            node("MatMul", ["hidden", "down.weight"], ["y"]),
        ],
        inputs={"x": ["batch", 32]},
        outputs={"y": ["batch", 16]},
        weights={"up.weight": (32, 64), "down.weight": (64, 16)},
    )
    save_model(
        folder / "layer.onnx",
        [node("MatMul", ["x", "weight"], ["y"])],
        inputs={"x": ["batch", 32]},
        outputs={"y": ["batch", 16]},
        weights={"weight": (32, 16)},
    )
    save_model(
        folder / "decoder.onnx",
        [
            node("Concat", ["past.0", "token"], ["present.0"], axis=0),
            node("ReduceSum", ["present.0"], ["logits"], keepdims=0),
        ],
        inputs={"token": [1, 8], "past.0": ["length", 8]},
        outputs={"logits": [], "present.0": [None, 8]},
        weights={},
    )
    (folder / "sum.mlir").write_text(SUM)
    (folder / "in").mkdir()
    np.save(folder / "in/x.npy", np.linspace(-1, 1, 96, dtype=np.float32).reshape(3, 32))
