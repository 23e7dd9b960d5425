"""Each kind of bad input gets one message, exit status 1, and no output."""

import resource
from pathlib import Path

import numpy as np
import pytest
from driver_support import (
    compile_sum,
    fail,
    save_inputs,
    save_model,
    save_sum,
    tensor,
)
from onnx import helper

WRITE = ["--outputs", "out"]
every_way_to_run = pytest.mark.parametrize(
    ("make", "device"), [(save_sum, "sim"), (save_sum, "reference"), (compile_sum, "sim")]
)


@pytest.mark.parametrize("name", ["absent.onnx", "absent.mlir", "absent.tfx"])
def test_a_missing_file(name):
    message = fail("run", name, *WRITE)
    assert name in message
    assert "No such file" in message


def test_an_unknown_kind_of_file():
    Path("model.pt").write_text("weights")
    assert "model.pt: expected a .onnx, .mlir or .tfx file" in fail("run", "model.pt")
    assert "model.pt" in fail("compile", "model.pt", "-o", "model.tfx")


@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_damaged_onnx_model(kept):
    whole = Path(save_sum()).read_bytes()
    Path("cut.onnx").write_bytes(whole[: int(len(whole) * kept)])
    assert "cut.onnx" in fail("compile", "cut.onnx", "-o", "model.tfx")


def test_a_damaged_mlir_model():
    Path("model.mlir").write_text("\n\nthis is not MLIR\n")
    assert "model.mlir:3:" in fail("compile", "model.mlir", "-o", "model.tfx")


def test_an_unsupported_op():
    node = helper.make_node("Det", ["x"], ["y"])
    model = save_model([node], [tensor("x", [2, 2])], [tensor("y", [])])
    assert "Det" in fail("compile", model, "-o", "model.tfx")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-1], "model.tfx: the artifact is damaged: it has"),
        (lambda data: data[:100] + b"oops" + data[104:], "checksum"),
        (lambda data: data[:8] + b"\x63" + data[9:], "format version 99"),
        (lambda data: b"text", "model.tfx: not a tilefuse artifact"),
    ],
)
def test_a_damaged_artifact(damage, message):
    artifact = Path(compile_sum())
    artifact.write_bytes(damage(artifact.read_bytes()))
    assert message in fail("run", artifact, *WRITE)


@pytest.mark.parametrize("flag", ["--check", "--device=reference"])
def test_an_artifact_holds_no_graph(flag):
    assert "needs the model" in fail("run", compile_sum(), flag)


@every_way_to_run
@pytest.mark.parametrize("b", [[1, 2], [[1, 2, 3]]])
def test_a_wrong_shape(make, device, b):
    inputs = save_inputs(a=[1, 2, 3], b=b)
    message = fail("run", make(), "--inputs", inputs, "--device", device, *WRITE)
    assert "input 'b' has shape" in message


@every_way_to_run
def test_a_wrong_type(make, device):
    inputs = save_inputs(a=[1], b=np.int64([1]))
    message = fail("run", make(), "--inputs", inputs, "--device", device, *WRITE)
    assert "input 'b': in/b.npy: the file holds int64" in message


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--inputs in", "input 'b' is missing: there is no in/b.npy"),
        ("--input a=in/a.npy", "input 'b' is missing; give it with --input b=FILE"),
        ("--inputs in --input b=absent.npy", "input 'b': absent.npy: No such file"),
        ("--inputs absent", "there is no folder absent"),
        ("--input c=in/a.npy", "no input 'c'; its inputs are: a, b"),
    ],
)
def test_a_missing_input(flags, message):
    save_inputs(a=[1])
    assert message in fail("run", save_sum(), *flags.split(), *WRITE)


@pytest.mark.parametrize("make", [save_sum, compile_sum])
def test_a_wrong_dim(make):
    assert "dimension 'm'" in fail("run", make(), "--dim", "m=2")
    inputs = save_inputs(a=[1], b=[2])
    assert "input 'a' has" in fail("run", make(), "--dim", "n=2", "--inputs", inputs)


@pytest.mark.parametrize("make", [save_sum, compile_sum])
def test_no_driver(make):
    assert "the NVIDIA driver" in fail("run", make(), "--device", "cuda", *WRITE)


def test_one_unwritable_file_stops_them_all():
    assert "cannot write absent/s.json" in fail(
        "run", save_sum(), "--outputs", "new/out", "--stats", "absent/s.json"
    )
    assert "cannot make the folder" in fail("run", save_sum(), "--outputs", "model.onnx")
    assert "name too long" in fail("run", save_sum(result="y" * 300), *WRITE)


@pytest.mark.unsanitized("its shadow memory breaks a limit on the address space")
def test_running_out_of_memory():
    def limit_memory():
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))

    message = fail("run", save_sum(), "--dim", "n=300000000", *WRITE, preexec_fn=limit_memory)
    assert message == "out of memory\n"
