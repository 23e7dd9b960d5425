"""A model as people save and name it gives the clean one's result, or the cause and the cure."""

import codecs
import json
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from driver_support import (
    BUILD_DIR,
    ROOT,
    compile_sum,
    fail,
    save_inputs,
    save_model,
    save_sum,
    succeed,
    tensor,
)
from onnx import helper, numpy_helper
from study_support import save_product

TEXT = "// Größe\n" + (ROOT / "examples/embed/layer.mlir").read_text()
WINDOWS_TEXT = TEXT.replace("\n", "\r\n")
SAVED = {
    "crlf": WINDOWS_TEXT.encode(),
    "bom": TEXT.encode("utf-8-sig"),
    "bom and crlf": WINDOWS_TEXT.encode("utf-8-sig"),
    "utf-16": codecs.BOM_UTF16_LE + WINDOWS_TEXT.encode("utf-16-le"),
    "big-endian utf-16": codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"),
    "latin-1 comment": TEXT.encode("latin-1"),
    "tabs and no last newline": TEXT.replace("  ", "\t").rstrip().encode(),
}


def emit(contents, path="model.mlir"):
    Path(path).write_bytes(contents)
    return succeed("compile", path, "--emit", "graph").stdout


@pytest.mark.parametrize("contents", SAVED.values(), ids=SAVED)
def test_graph_text(contents):
    assert emit(contents) == emit(TEXT.encode())


def test_an_error_has_the_same_place_with_crlf_and_a_mark():
    wrong = "// one\n\n  absent\n"
    for contents in (wrong.encode(), wrong.replace("\n", "\r\n").encode("utf-8-sig")):
        Path("model.mlir").write_bytes(contents)
        assert fail("run", "model.mlir").startswith("model.mlir:3:3: ")


def test_what_is_not_graph_text():
    Path("model.mlir").write_bytes(SAVED["utf-16"][:-1])
    assert "damaged UTF-16; save it as UTF-8" in fail("run", "model.mlir")
    command = [BUILD_DIR / "bin/tilefuse-opt", "--emit-bytecode", "-o", "model.mlir"]
    subprocess.run(command, input=b"module {}", check=True)
    assert "MLIR bytecode; turn it into text with tilefuse-opt" in fail("run", "model.mlir")


@pytest.mark.parametrize("make", [save_sum, compile_sum])
def test_an_extension_in_capitals(make):
    path = Path(make())
    assert succeed("run", path.rename(path.name.upper())).stdout == "sum: f32[16]\n"


@pytest.mark.parametrize("name", ["model.onnx", "model.mlir", "model.tfx"])
def test_a_git_lfs_pointer_for_a_model(name):
    Path(name).write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n")
    assert re.match(rf"{name}:.* Git LFS pointer.*; run `git lfs pull`", fail("run", name))


def test_tuning_records_saved_on_windows():
    model = save_product(16, 16, 16)
    succeed("tune", model, "--tuning", "records", "--candidates", 1)
    earlier = Path("records").read_text()
    Path("records").write_bytes(earlier.replace("\n", "\r\n").encode("utf-8-sig"))
    succeed("tune", save_product(32, 16, 16), "--tuning", "records", "--candidates", 1)
    assert Path("records").read_text().startswith(earlier)


ODD = '/é:0 "x"; }\n.entry 層'


def save_oddly_named():
    """Every name holds ODD: y = x * w."""
    x, w, y, size = (f"{name}{ODD}" for name in "xwyn")
    node = helper.make_node("Mul", [x, w], [y], name=ODD)
    model = onnx.load(save_model([node], [tensor(x, [size, 2])], [tensor(y, [size, 2])]))
    model.graph.initializer.append(numpy_helper.from_array(np.float32([2, 3]), w))
    model.graph.name = ODD
    onnx.save(model, "modèle 1:a.onnx")
    return "modèle 1:a.onnx"


def test_odd_names_last_through_graph_text_and_an_artifact():
    model = save_oddly_named()
    succeed("compile", model, "--emit", "graph", "-o", "model.mlir")
    succeed("compile", "model.mlir", "-o", "model.tfx", "--target", "sm_80")
    escaped = ODD.replace("/", "%2F").replace("\n", "%0A")
    save_inputs(**{f"x{escaped}": [[1, 10]]})
    for number, source in enumerate([model, "model.mlir", "model.tfx"]):
        flags = ["--dim", f"n{ODD}=1", "--outputs", number, "--stats", "-"]
        assert json.loads(succeed("run", source, "--inputs", "in", *flags).stdout)["kernels"]
        assert np.load(f"{number}/y{escaped}.npy").tolist() == [[2, 30]]


def test_no_name_reaches_the_ptx():
    ptx = succeed("compile", save_oddly_named(), "--emit", "ptx").stdout
    assert ptx.isascii() and '"x"' not in ptx
    assert all(re.fullmatch(r"\w+\(", name) for name in re.findall(r"\.entry (.*)", ptx))


@pytest.mark.parametrize(
    "save",
    [
        lambda name: save_sum(a=name),
        lambda name: save_sum(result=name),
        lambda name: save_model([], [tensor("x", [name])], [tensor("x", [name])]),
    ],
)
def test_a_name_that_no_artifact_could_hold(save):
    assert "holds a NUL; rename it" in fail("compile", save("a\0b"), "-o", "model.tfx")


def test_an_empty_name_in_graph_text():
    own = "tensor<f32>"
    text = f'func.func @f(%x: {own} {{graph.name = ""}}) -> {own} {{ return %x : {own} }}'
    Path("model.mlir").write_text(text)
    assert "the name '' is empty" in fail("compile", "model.mlir", "-o", "model.tfx")
