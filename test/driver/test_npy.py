"""Reading and writing .npy files, seen through a graph that copies its input."""

import io
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from driver_support import fail, save_identity, succeed
from onnx import TensorProto, helper

RUN = ["--input", "x=x.npy", "--outputs", "out", "--device", "reference"]


def encode(array, version=(1, 0)):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def copy_through(array, element_type=None, version=(1, 0)):
    Path("x.npy").write_bytes(encode(array, version))
    element_type = element_type or helper.np_dtype_to_tensor_dtype(array.dtype.newbyteorder("="))
    succeed("run", save_identity(array.shape, element_type), *RUN)
    return np.load("out/y.npy")


def refuse(contents, element_type=TensorProto.FLOAT):
    Path("x.npy").write_bytes(contents)
    message = fail("run", save_identity([2, 3], element_type), *RUN)
    assert message.startswith("input 'x': x.npy: ")
    return message


@pytest.mark.parametrize("dtype", ["f4", "f2", "i4", "i8", "?", "i1", "u1"])
@pytest.mark.parametrize(("byte_order", "order"), ["<C", "<F", ">C", ">F"])
def test_each_type_in_each_order(dtype, byte_order, order):
    values = (np.arange(24).reshape(2, 3, 4) * 37 % 11 - 4).astype(dtype)
    stored = values.astype(byte_order + dtype, order=order)
    np.testing.assert_array_equal(copy_through(stored), values, strict=True)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("shape", [(), (5,), (2, 0, 3)])
def test_each_version_and_odd_shapes(version, shape):
    values = np.full(shape, 1.5, np.float32)
    np.testing.assert_array_equal(copy_through(values, version=version), values, strict=True)


def test_bf16_is_stored_as_f32_and_rounds_to_even():
    bits = [0x3F808000, 0x3F818000, 0x3F808001, 0x7F7FFFFF, 0x7F800001, 0xFF800000, 0x00018000]
    values = np.uint32(bits).view(np.float32)
    with np.errstate(invalid="ignore"):
        rounded = values.astype(ml_dtypes.bfloat16).astype(np.float32)
    np.testing.assert_array_equal(copy_through(values, TensorProto.BFLOAT16), rounded, strict=True)


@pytest.mark.parametrize("element_type", [TensorProto.FLOAT8E4M3FN, TensorProto.FLOAT8E5M2])
def test_fp8_is_stored_as_f32_and_rounds_to_even(element_type):
    values = np.float32([1.0625, 1.1875, -1.125, 1.375, 2e-3, 448, 1e6, -np.inf, np.nan])
    rounded = values.astype(helper.tensor_dtype_to_np_dtype(element_type)).astype(np.float32)
    np.testing.assert_array_equal(copy_through(values, element_type), rounded, strict=True)


def test_any_nonzero_bool_becomes_one():
    result = copy_through(np.uint8([0, 1, 2, 255]).view(bool))
    assert result.view(np.uint8).tolist() == [0, 1, 1, 1]


@pytest.mark.parametrize(
    ("dtype", "element_type", "message"),
    [
        ("f8", TensorProto.FLOAT, "holds float64, but the graph declares f32"),
        ("f8", TensorProto.FLOAT, "; convert it with .astype('float32')"),
        ("u4", TensorProto.INT32, "holds uint32, but the graph declares i32"),
        ("f2", TensorProto.BFLOAT16, "declares bf16, which needs float32"),
        ("O", TensorProto.FLOAT, "holds pickled Python objects"),
        ("f4,f4", TensorProto.FLOAT, "not of a plain array"),
    ],
)
def test_a_wrong_type(dtype, element_type, message):
    assert message in refuse(encode(np.zeros((2, 3), dtype)), element_type)


SOUND = encode(np.zeros((2, 3), np.float32))


def with_shape(text):
    return SOUND.replace(b"(2, 3), }".ljust(40), (text + b"}").ljust(40))


DAMAGED = {
    "empty": (b"", "not a .npy file"),
    "text": (b"1, 2, 3\n", "not a .npy file"),
    "no length": (SOUND[:9], "cut short"),
    "half a header": (SOUND[:40], "cut short"),
    "short data": (SOUND[:-1], "23 bytes of data"),
    "long data": (SOUND + b"\0", "25 bytes of data"),
    "version": (SOUND.replace(b"NUMPY\x01", b"NUMPY\x04"), "format version 4"),
    "unknown key": (SOUND.replace(b"descr", b"descx"), "header is damaged"),
    "negative size": (with_shape(b"(-2, -3)"), "header is damaged"),
    "open tuple": (with_shape(b"(2, 3"), "header is damaged"),
    "wrapping size": (with_shape(b"(4611686018427387910,)"), "24 bytes of data"),
}


@pytest.mark.parametrize(("contents", "message"), DAMAGED.values(), ids=DAMAGED)
def test_a_damaged_file(contents, message):
    assert message in refuse(contents)
