"""Inputs from .npz, safetensors and ONNX's .pb files give what .npy files do."""

import json
import struct
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from driver_support import fail, save_identity, save_sum, succeed
from onnx import helper, numpy_helper

RUN = ["--outputs", "out", "--device", "reference"]
A, B = np.float32([1, 2, 3]), np.float32([10, 20, 40])
TYPES = {
    "F32": np.float32,
    "F16": np.float16,
    "BF16": ml_dtypes.bfloat16,
    "I32": np.int32,
    "I64": np.int64,
    "BOOL": np.bool_,
    "I8": np.int8,
    "U8": np.uint8,
    "F8_E4M3": ml_dtypes.float8_e4m3fn,
    "F8_E5M2": ml_dtypes.float8_e5m2,
    "F64": np.float64,
}


def with_header(header, data=b""):
    text = (header if isinstance(header, str) else json.dumps(header)).encode()
    return struct.pack("<Q", len(text)) + text + data


def save_safetensors(path, **arrays):
    header, data = {"__metadata__": {"note": '"[[[[[[[[[['}}, b""
    for name, array in arrays.items():
        (dtype,) = (code for code, own in TYPES.items() if own == array.dtype)
        span = [len(data), len(data) + array.nbytes]
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": span}
        data += array.tobytes()
    Path(path).write_bytes(with_header(header, data))


def save_pb(path, **arrays):
    (array,) = arrays.values()
    onnx.save_tensor(numpy_helper.from_array(array), path)


def save_zip64(path, **arrays):
    """With the records that an archive over 4 GB has."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 10)
        np.savez(path, **arrays)
    assert b"PK\6\6" in Path(path).read_bytes()


ARCHIVES = [
    ("in.npz", np.savez),
    ("in.npz", np.savez_compressed),
    ("in.npz", save_zip64),
    ("in.safetensors", save_safetensors),
    ("in.bin", save_safetensors),
]


@pytest.mark.parametrize(("path", "save"), ARCHIVES)
def test_an_archive_gives_every_input(path, save):
    a, b = "/encoder/x:0", "état"
    save(path, **{b: B, "unused": A, a: A})
    succeed("run", save_sum(a, b), "--inputs", path, *RUN)
    np.testing.assert_array_equal(np.load("out/sum.npy"), A + B)


@pytest.mark.parametrize(("path", "save"), ARCHIVES)
def test_one_input_takes_its_entry_or_the_only_one(path, save):
    save(path, a=A, other=B)
    save(f"b_{path}", anything=B)
    succeed("run", save_sum(), "--input", f"a={path}", "--input", f"b=b_{path}", *RUN)
    np.testing.assert_array_equal(np.load("out/sum.npy"), A + B)
    message = fail("run", "model.onnx", "--inputs", path, *RUN)
    assert message == f"input 'b': {path}: no entry has that name; the file holds: a, other\n"
    assert "no entry" in fail("run", "model.onnx", "--inputs", f"b_{path}", *RUN)


@pytest.mark.parametrize("code", [code for code in TYPES if code != "F64"])
@pytest.mark.parametrize(("path", "save"), [("x.safetensors", save_safetensors), ("x.pb", save_pb)])
def test_each_type(path, save, code):
    array = np.array([[0, 1, 3], [6, 0, 2]]).astype(TYPES[code])
    save(path, x=array)
    model = save_identity([2, 3], helper.np_dtype_to_tensor_dtype(array.dtype))
    succeed("run", model, "--input", f"x={path}", *RUN)
    np.testing.assert_array_equal(np.load("out/y.npy"), array.astype(np.float64))


def test_a_large_compressed_entry():
    array = np.random.default_rng(0).normal(size=700_000).astype(np.float32)
    np.savez_compressed("in.npz", x=array)
    succeed("run", save_identity(array.shape), "--inputs", "in.npz", *RUN)
    np.testing.assert_array_equal(np.load("out/y.npy"), array)


def test_a_folder_of_onnx_test_data():
    Path("in").mkdir()
    listed = helper.make_tensor("a", onnx.TensorProto.FLOAT, [3], A.tolist())
    onnx.save_tensor(listed, "in/input_0.pb")
    save_pb("in/b.pb", b=B)
    succeed("run", save_sum(), "--inputs", "in", *RUN)
    np.testing.assert_array_equal(np.load("out/sum.npy"), A + B)


def test_onnx_test_data_that_is_numbered_otherwise():
    Path("in").mkdir()
    onnx.save_tensor(numpy_helper.from_array(B, "b"), "in/input_0.pb")
    onnx.save_tensor(numpy_helper.from_array(A, "a"), "in/input_1.pb")
    message = fail("run", save_sum(), "--inputs", "in", *RUN)
    assert "in/input_0.pb is numbered for input 'a', but holds input 'b'" in message


def refuse(path):
    message = fail("run", save_identity([3]), "--input", f"x={path}", *RUN)
    assert message.startswith(f"input 'x': {path}: ")
    return message


@pytest.mark.parametrize(
    ("path", "save", "dtype", "message"),
    [
        ("x.npz", np.savez, "f8", "holds float64, but the graph declares f32"),
        ("x.pb", save_pb, "f2", "holds f16, but the graph declares f32; convert it"),
        ("x.pb", save_pb, "f8", "the tensor has the unsupported type double"),
        ("x.safetensors", save_safetensors, "i4", "holds i32, but the graph declares f32"),
        ("x.safetensors", save_safetensors, "f8", "holds F64, which no graph takes; convert it"),
    ],
)
def test_a_wrong_type(path, save, dtype, message):
    save(path, x=A.astype(dtype))
    assert message in refuse(path)


@pytest.mark.parametrize(("path", "save"), [*ARCHIVES[:4], ("x.pb", save_pb)])
def test_a_file_that_is_cut_short(path, save):
    save(path, x=A)
    whole = Path(path).read_bytes()
    for size in (5, len(whole) // 2, len(whole) - 1):
        Path(path).write_bytes(whole[:size])
        assert any(cause in refuse(path) for cause in ("damaged", "cut short"))


def test_a_changed_byte_fails_the_checksum():
    np.savez("x.npz", x=A)
    Path("x.npz").write_bytes(Path("x.npz").read_bytes().replace(A.tobytes(), B.tobytes()))
    assert "damaged" in refuse("x.npz")


@pytest.mark.parametrize(
    "header",
    [
        '{"x":' + "[" * 500_000,
        {"x": {"dtype": "F32", "shape": [-3], "data_offsets": [0, 12]}},
        {"x": {"dtype": "F32", "shape": [3], "data_offsets": [12, 0]}},
        {"x": {"dtype": "F32", "shape": [2**62, 4], "data_offsets": [0, 0]}},
        {"x": 3},
    ],
    ids=["deep", "negative", "backward", "huge", "number"],
)
def test_a_damaged_safetensors_header(header):
    Path("x.safetensors").write_bytes(with_header(header, A.tobytes()))
    assert "damaged" in refuse("x.safetensors")


@pytest.mark.parametrize("path", ["x.npy", "x.npz", "x.safetensors", "x.pb"])
def test_a_git_lfs_pointer(path):
    Path(path).write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n")
    assert "Git LFS pointer; run `git lfs pull`" in refuse(path)


def test_pickles():
    np.save("x.npy", {"x": A})
    assert "pickled Python objects; save one array with np.save" in refuse("x.npy")
    with zipfile.ZipFile("x.pt", "w") as archive:
        archive.writestr("x/data.pkl", b"")
    assert "from torch.save" in refuse("x.pt")


def test_one_tensor_is_no_archive():
    np.save("a.npy", A)
    assert "give one tensor with --input" in fail("run", save_sum(), "--inputs", "a.npy", *RUN)
