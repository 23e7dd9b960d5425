"""nvcc's 8-bit products and conversions, from CuTe and CUTLASS, give NumPy's results."""

import re

import numpy as np
import pytest
from byte_types import (
    DTYPES,
    FLOAT_PAIRS,
    INTEGER_PAIRS,
    every_byte,
    exact_operands,
    floats_around_float8,
    product_of,
    saturated,
)
from cute_witness import FOLDER, cute_kernel
from test_triton_kernels import assert_same_floats

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

DEPTH = 128
INTEGER_FORMS = [(*pair, end) for pair in INTEGER_PAIRS for end in ("", "_satfinite")]
FLOAT_FORMS = [(*pair, "") for pair in FLOAT_PAIRS]


def check_product(gpu, prefix, form, shape, step, threads, *options):
    """Integer sums start so near the ends of their range that many of them overflow."""
    type_of_a, type_of_b, end = form
    a, b = exact_operands(*shape, DEPTH, type_of_a, type_of_b)
    d = np.random.default_rng(1).integers(-99, 99, shape).astype(np.float32)
    if form in INTEGER_FORMS:
        d = (d.astype(np.int64) * 5000 + 2**31).astype(np.int32)
    expected = d.astype(np.int64)
    for k in range(0, DEPTH, step):
        expected += product_of(a[:, k : k + step], b[k : k + step]).astype(np.int64)
        if end:
            expected = np.clip(expected, -(2**31), 2**31 - 1)
    name = f"{prefix}_{type_of_a.upper()}{type_of_b.upper()}{end}"
    witness = cute_kernel("byte_products.cu", name, threads)
    witness.run(gpu, [a, b.T.copy(), d, *np.int32(options)])
    np.testing.assert_array_equal(d, expected.astype(d.dtype))
    assert witness.uses(rf"w?g?mma\S*k{step}\S*32.{type_of_a}.{type_of_b}")
    if form in INTEGER_FORMS:
        assert np.any((expected >= 2**31 - 1) | (expected <= -(2**31)))


@pytest.mark.parametrize(
    ("form", "step"),
    [(form, 16) for form in INTEGER_FORMS] + [(form, 32) for form in INTEGER_FORMS + FLOAT_FORMS],
    ids=str,
)
def test_mma(newest_gpu, form, step):
    check_product(newest_gpu, f"mma_k{step}", form, (16, 8), step, 32)


@pytest.mark.parametrize("form", INTEGER_FORMS + FLOAT_FORMS, ids=str)
def test_wgmma_with_every_swizzle(newest_gpu, form):
    in_registers = -1
    for swizzles in [(0, 32), (32, 64), (64, 128), (128, 0), (in_registers, 128)]:
        check_product(newest_gpu, "wgmma", form, (64, 16), 32, 128, *swizzles)


def listed_conversions():
    text = (FOLDER / "byte_conversions.cu").read_text()
    return re.findall(r"^CONVERT\((\w+), (\w+), (\d+)\)", text, re.MULTILINE)


def values_to_convert(source, target):
    if source == "f16":
        return np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    if source == "s32":
        return np.int32([*range(-511, 511), 2**31 - 1, -(2**31)])
    if source == "f32" and target[0] == "e":
        return floats_around_float8(target)
    if source == "f32":
        return np.float32([*np.arange(-1022, 1022) / 2, np.inf, -np.inf, np.nan, 1e20])
    if source[1] == "4" and source[0] in "su":
        return np.random.default_rng(0).integers(16, size=256).astype(DTYPES[source])
    return every_byte(source)


def stored(x):
    """4-bit integers go two to a byte, the first in the lower half."""
    if x.dtype.name not in ("int4", "uint4"):
        return x
    nibbles = x.astype(np.int8).view(np.uint8) & 15
    return nibbles[::2] | nibbles[1::2] << 4


@pytest.mark.parametrize(("source", "target", "count"), listed_conversions())
def test_conversion(newest_gpu, source, target, count):
    x = values_to_convert(source, target)
    expected = stored(x.astype(np.float32).astype(DTYPES[target]))
    if "f" not in target:
        expected = stored(saturated(x, target))
    y = np.zeros_like(expected)
    witness = cute_kernel("byte_conversions.cu", f"{source}_to_{target}_{count}", threads=32)
    witness.run(newest_gpu, [stored(x), y], x.size // int(count) // 32)
    assert_same_floats(y, expected)
    if "e" in source + target:
        assert witness.uses(rf"cvt.rn\S*\.{target}x2.{source}")
    elif source in ("s32", "f32"):
        assert f"cvt.{'rni' if count == '1' else 'pack'}.sat.{target}" in witness.ptx


def test_dot_products_of_bytes(newest_gpu):
    x = np.random.default_rng(0).integers(1 << 32, size=(64, 3), dtype=np.uint32)
    y, expected = np.zeros((64, 6), np.uint32), []
    cute_kernel("byte_conversions.cu", "dot_products", 64).run(newest_gpu, [x, y])
    for sign in "iu":
        fields, halves = (x.view(f"{sign}{size}").astype(np.int64) for size in (1, 2))
        a, b = fields[:, :4], fields[:, 4:8]
        products = [a * b, halves[:, :2] * b[:, :2], halves[:, :2] * b[:, 2:]]
        expected += [x[:, 2] + terms.sum(1) for terms in products]
    np.testing.assert_array_equal(y.T, np.array(expected).astype(np.uint32))
