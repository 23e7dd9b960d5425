"""Runs the tilefuse tool, and makes small models for it."""

import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper

ROOT = Path(__file__).resolve().parents[2]
BUILD_DIR = Path(os.environ.get("TILEFUSE_BUILD_DIR", ROOT / "build")).resolve()
IS_SANITIZED = "asan" in os.environ.get("LD_PRELOAD", "")


def start(*words, env=None, **options):
    return subprocess.run(
        [BUILD_DIR / "bin/tilefuse", *map(str, words)],
        # With no GPU in sight, the tests mean the same on every machine.
        env=os.environ | {"CUDA_VISIBLE_DEVICES": "", "TILEFUSE_SIM_ARCH": "sm_80"} | (env or {}),
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options,
        text=True,
        timeout=120,
        check=False,
    )


def succeed(*words, **options):
    done = start(*words, **options)
    assert done.returncode == 0, done.stderr
    return done


def fail(*words, status=1, **options):
    """Returns the one message, having seen that no file in the current folder has changed."""
    before = snapshot()
    done = start(*words, **options)
    assert done.returncode == status, done.stderr
    assert not done.stdout
    assert done.stderr.count("tilefuse: error: ") == 1, done.stderr
    assert snapshot() == before
    return done.stderr.partition("tilefuse: error: ")[2]


def snapshot():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def tensor(name, shape, element_type=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, element_type, shape)


def save_model(nodes, inputs, outputs, path="model.onnx"):
    graph = helper.make_graph(nodes, "graph", inputs, outputs)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)]), path)
    return path


def save_sum(a="a", b="b", result="sum"):
    """`result = a + b`, on f32 vectors of length n."""
    node = helper.make_node("Add", [a, b], [result])
    return save_model([node], [tensor(a, ["n"]), tensor(b, ["n"])], [tensor(result, ["n"])])


def save_identity(shape, element_type=TensorProto.FLOAT):
    node = helper.make_node("Identity", ["x"], ["y"])
    return save_model([node], *([tensor(name, shape, element_type)] for name in "xy"))


def save_matmul(element_type=TensorProto.FLOAT):
    inputs = [tensor("x", [32, 64], element_type), tensor("w", [64, 32], element_type)]
    node = helper.make_node("MatMul", ["x", "w"], ["y"])
    return save_model([node], inputs, [tensor("y", [32, 32], element_type)])


def save_inputs(**arrays):
    """Writes the folder `in`. Lists become f32."""
    Path("in").mkdir(exist_ok=True)
    for name, values in arrays.items():
        np.save(f"in/{name}.npy", np.float32(values) if isinstance(values, list) else values)
    return "in"


def compile_sum():
    succeed("compile", save_sum(), "-o", "model.tfx", "--target", "sm_80")
    return "model.tfx"
