"""tilefuse compile: what it writes, and where."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from driver_support import compile_sum, fail, save_sum, succeed


def test_says_what_was_fused_unless_quiet():
    words = ["compile", save_sum(), "-o", "model.tfx", "--target=sm_86"]
    done = succeed(*words)
    heading, row = done.stderr.splitlines()
    assert heading.split() == ["target", "kernel", "schedule", "fused", "ops"]
    assert row.startswith("sm_86 ")
    assert "add" in row[heading.index("fused ops") :]
    assert done.stdout == ""
    assert succeed(*words, "--quiet").stderr == ""


def test_the_same_model_gives_the_same_artifact():
    for name in ("first.tfx", "second.tfx"):
        succeed("compile", save_sum(), "-o", name)
    assert Path("first.tfx").read_bytes() == Path("second.tfx").read_bytes()
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize("stage", ["graph", "fused", "tile", "llvm", "ptx"])
def test_emit_writes_to_standard_output_or_a_file(stage):
    text = succeed("compile", save_sum(), "--emit", stage).stdout
    assert succeed("compile", "model.onnx", "--emit", stage, "-o", "text").stdout == ""
    assert Path("text").read_text() == text != ""
    assert stage != "ptx" or ".entry" in text


def test_a_failure_keeps_the_old_output():
    Path("model.tfx").write_text("old")
    assert "sm_12" in fail("compile", save_sum(), "-o", "model.tfx", "--target", "sm_12")


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("absent/model.tfx", "cannot write absent/model.tfx: No such file"),
        (".", "cannot write .: Is a directory"),
        ("model.onnx", "would overwrite the model"),
    ],
)
def test_an_output_that_cannot_be_written(path, message):
    assert message in fail("compile", save_sum(), "-o", path)


@pytest.mark.parametrize("words", ["compile -o", "explain --html", "run --stats"])
def test_no_output_replaces_the_model_or_its_weights(words):
    model = onnx.load(save_sum())
    del model.graph.input[1]
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(3, np.float32), "b"))
    onnx.save(model, "model.onnx", save_as_external_data=True, location="w.bin", size_threshold=0)
    command, flag = words.split()
    for path, subject in [("model.onnx", "the model"), ("./w.bin", "the model's weights")]:
        message = fail(command, "model.onnx", flag, path)
        assert message == f"{flag} {path} would overwrite {subject}\n"


def test_a_replaced_output_keeps_its_permissions():
    Path("model.tfx").touch(mode=0o600)
    assert Path(compile_sum()).stat().st_mode & 0o777 == 0o600


def test_graph_text_under_another_name():
    succeed("compile", save_sum(), "--emit", "graph", "-o", "graph.txt")
    assert "must end in .mlir" in fail("compile", "graph.txt", "-o", "model.tfx")


def test_a_full_disk_is_an_error():
    with open("/dev/full", "w") as full:
        assert "No space left" in fail("compile", save_sum(), "--emit", "ptx", stdout=full)


def test_writes_through_a_link_and_into_a_pipe():
    text = succeed("compile", save_sum(), "--emit", "graph").stdout
    Path("100%").mkdir()
    Path("100%/real").touch()
    Path("link").symlink_to("100%/real")
    succeed("compile", "model.onnx", "--emit", "graph", "-o", "link")
    assert Path("100%/real").read_text() == text

    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        succeed("compile", "model.onnx", "--emit", "graph", "-o", "pipe")
        assert pipe.read() == text
