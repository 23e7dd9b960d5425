"""Triton's reductions, attention and elementwise kernels give NumPy's results."""

import math

import numpy as np
import pytest
from ml_dtypes import bfloat16
from references import attention_of, normal, softmax_of
from triton_witness import run_witness

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def test_softmax(gpu):
    x = 4 * normal((5, 1000))
    y = np.zeros_like(x)
    witness = run_witness(gpu, "softmax", [x, y, np.int32(1000)], 5, WIDTH=1024)
    np.testing.assert_allclose(y, softmax_of(x.astype(np.float64)), rtol=1e-5)
    assert witness.uses("shfl.sync.bfly") and witness.uses("ex2.approx")


def test_layer_norm(gpu):
    x, gain, bias = normal((7, 768), np.float16), normal(768, seed=1), normal(768, seed=2)
    y = np.zeros(x.shape, np.float32)
    arguments = [x, gain, bias, y, np.int32(768), np.float32(1e-5)]
    run_witness(gpu, "layer_norm", arguments, 7, WIDTH=1024)
    centred = x - x.mean(-1, keepdims=True, dtype=np.float64)
    expected = centred / np.sqrt(centred.var(-1, keepdims=True) + 1e-5) * gain + bias
    np.testing.assert_allclose(y, expected, atol=1e-5)


def test_causal_attention(gpu):
    heads, length, width = 2, 192, 64
    q, k, v = normal((3, heads, length, width), np.float16)
    out = np.zeros_like(q)
    arguments = [q, k, v, out, np.int32(length), np.float32(width**-0.5)]
    run_witness(gpu, "causal_attention", arguments, (3, heads), HEAD=width, TILE=64)
    np.testing.assert_allclose(out, attention_of(q, k, v, causal=True), atol=2e-3)


def convert(gpu, x, dtype, width=1024, **options):
    y = np.zeros(x.shape, dtype)
    return y, run_witness(gpu, "convert", [x, y], x.size // width, WIDTH=width, **options)


def assert_same_floats(actual, expected):
    """Equal bits, except that any NaN matches any other."""
    nan = np.isnan(expected)
    np.testing.assert_array_equal(np.isnan(actual), nan)
    unsigned = f"u{actual.itemsize}"
    np.testing.assert_array_equal(actual.view(unsigned)[~nan], expected.view(unsigned)[~nan])


def every_value(dtype):
    return np.arange(1 << 16, dtype=np.uint16).view(dtype)


def floats_around(dtype):
    """Every value of `dtype`, the ties between neighbours, and the floats next to those."""
    values = every_value(dtype).astype(np.float64)
    ties = ((values + np.roll(values, 1)) / 2).astype(np.float32)
    beside = [np.nextafter(ties, np.float32(limit)) for limit in (-np.inf, np.inf)]
    scattered = np.random.default_rng(0).integers(1 << 32, size=1 << 16, dtype=np.uint32)
    return np.concatenate([values.astype(np.float32), ties, *beside, scattered.view(np.float32)])


@pytest.mark.parametrize(("dtype", "name"), [(np.float16, "f16"), (bfloat16, "bf16")])
def test_widening_every_half_precision_value(gpu, dtype, name):
    y, witness = convert(gpu, every_value(dtype), np.float32)
    assert_same_floats(y, every_value(dtype).astype(np.float32))
    assert witness.uses(f"cvt.f32.{name}")


@pytest.mark.parametrize(("dtype", "name"), [(np.float16, "f16"), (bfloat16, "bf16")])
@pytest.mark.parametrize(("width", "packing"), [(128, ""), (1024, "x2")])
def test_narrowing_rounds_to_nearest_even(gpu, dtype, name, width, packing):
    x = floats_around(dtype)
    y, witness = convert(gpu, x, dtype, width)
    assert_same_floats(y, x.astype(dtype))
    assert witness.uses(f"cvt.rn.{name}{packing}.f32")


@pytest.mark.parametrize(("dtype", "name"), [(np.float16, "f16"), (bfloat16, "bf16")])
def test_narrowing_toward_zero(gpu, dtype, name):
    x = floats_around(dtype)
    y, witness = convert(gpu, x, dtype, ROUNDING="rtz")
    expected = x.astype(dtype)
    expected.view(np.uint16)[np.abs(expected.astype(np.float32)) > np.abs(x)] -= 1
    assert_same_floats(y, expected)
    assert witness.uses(f"cvt.rz.{name}.f32")


def random_integers(dtype, seed=0):
    """Values of every magnitude."""
    rng, limits = np.random.default_rng(seed), np.iinfo(dtype)
    values = rng.integers(limits.min, limits.max, 1024, dtype, endpoint=True)
    return values >> rng.integers(limits.bits, size=1024).astype(dtype)


@pytest.mark.parametrize(
    ("source", "target", "form"),
    [
        ("int32", "float32", "cvt.rn.f32.s32"),
        ("uint32", "float32", "cvt.rn.f32.u32"),
        ("int64", "float32", "cvt.rn.f32.s64"),
        ("int8", "float32", "cvt.rn.f32.s16"),
        ("uint16", "float32", "cvt.rn.f32.u16"),
        ("uint64", "float32", "cvt.rn.f32.u64"),
        ("int32", "float16", "cvt.rn.f16.s32"),
        ("int64", "float16", "cvt.rn.f16.s64"),
        ("uint64", "float64", "cvt.rn.f64.u64"),
        ("int32", "int64", "cvt.s64.s32"),
        ("uint32", "int64", "cvt.u64.u32"),
        ("int64", "int32", "cvt.u32.u64"),
        ("int8", "int32", "(cvt.s32.s8|prmt)"),
        ("int8", "int64", "cvt.s64.s8"),
    ],
)
def test_converting_integers(gpu, source, target, form):
    x = random_integers(source)
    y, witness = convert(gpu, x, target)
    np.testing.assert_array_equal(y, x.astype(target))
    assert witness.uses(form)


@pytest.mark.parametrize(
    ("source", "target", "form"),
    [
        ("float32", "int32", "cvt.rzi.s32.f32"),
        ("float32", "int64", "cvt.rzi.s64.f32"),
        ("float32", "int16", "cvt.rzi.s16.f32"),
        ("float16", "int32", "cvt.rzi.s32.f16"),
        ("float16", "int64", "cvt.rzi.s64.f16"),
        ("float64", "float32", "cvt.rn.f32.f64"),
        ("float32", "float64", "cvt.f64.f32"),
    ],
)
def test_converting_floats(gpu, source, target, form):
    x = (1000 * normal(1024, np.float64)).astype(source)
    y, witness = convert(gpu, x, target)
    np.testing.assert_array_equal(y, x.astype(target))
    assert witness.uses(form)


@pytest.mark.parametrize("sm", [80, 90])
@pytest.mark.parametrize(
    "source", [np.float16, bfloat16, np.float32, np.uint16, np.int32, np.int64]
)
def test_converting_to_each_type(newest_gpu, source, sm):
    x = 3000 * normal(256)
    x = (np.abs(x) if source == np.uint16 else x).astype(source)
    results = [np.zeros(256, t) for t in (np.float16, bfloat16, np.float32, np.int32, np.int64)]
    run_witness(newest_gpu, "convert_to_each", [x, *results], sm=sm)
    for y in results:
        np.testing.assert_array_equal(y, x.astype(np.float32).astype(y.dtype))


@pytest.mark.parametrize("dtype", ["int16", "int32", "uint32", "int64", "uint64"])
def test_integer_division_truncates(gpu, dtype):
    a, b = random_integers(dtype), random_integers(dtype, seed=1)
    b[b == 0] = 7
    quotient, remainder = np.zeros_like(a), np.zeros_like(a)
    witness = run_witness(gpu, "divide", [a, b, quotient, remainder], 4, WIDTH=256)
    np.testing.assert_array_equal(remainder, np.fmod(a, b))
    np.testing.assert_array_equal(quotient, (a - np.fmod(a, b)) // b)
    assert witness.uses("div")


@pytest.mark.parametrize(
    ("name", "dtype", "reference", "scale"),
    [
        ("erf", np.float32, np.vectorize(math.erf), 2),
        ("tanh", np.float32, np.tanh, 2),
        ("log1p", np.float32, np.log1p, 2),
        ("rint", np.float32, np.rint, 9),
        ("floor", np.float32, np.floor, 9),
        ("ceil", np.float32, np.ceil, 9),
        ("trunc", np.float32, np.trunc, 9),
        # Large arguments take a divergent path through .local arrays and .global data.
        ("sin", np.float32, np.sin, 2e5),
        ("exp", np.float64, np.exp, 9),
        ("log", np.float64, np.log, 9),
    ],
)
def test_nvidia_math_library(gpu, name, dtype, reference, scale):
    x = scale * normal(512, dtype)
    y = np.zeros_like(x)
    run_witness(gpu, "library_function", [x, y], 4, NAME=name, WIDTH=128)
    np.testing.assert_allclose(y, reference(x.astype(np.float64)), rtol=3 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", [np.float16, bfloat16])
def test_half_precision_arithmetic(gpu, dtype):
    a, b = np.random.default_rng(0).choice(every_value(dtype), (2, 1024))
    b[:512] = a[:512] * normal(512, dtype)
    out = np.zeros((3, 1024), dtype)
    run_witness(gpu, "half_arithmetic", [a, b, out], WIDTH=1024)
    assert_same_floats(out, np.stack([a + b, a * b, np.where(a < b, a, b)]))


def test_scans_reductions_and_atomics(gpu):
    x = np.random.default_rng(0).integers(-1000, 1000, (6, 512), np.int32)
    sums, extremes, histogram = np.zeros_like(x), np.zeros(3, np.int32), np.zeros(32, np.int32)
    witness = run_witness(gpu, "scan_and_reduce", [x, sums, extremes, histogram], 6, WIDTH=512)
    np.testing.assert_array_equal(sums, x.cumsum(-1))
    assert extremes.tolist() == [x.min(), x.max(), x.sum()]
    np.testing.assert_array_equal(histogram, np.bincount(x.ravel() & 31))
    for form in ("shfl.sync.up", "redux.sync", "vote.sync.ballot", "atom.shared"):
        assert witness.uses(form), form


def test_gathering_within_a_warp(gpu):
    x, indices = normal(32), np.random.default_rng(0).integers(32, size=32, dtype=np.int32)
    y = np.zeros_like(x)
    witness = run_witness(gpu, "gather", [x, indices, y], warps=1, WIDTH=32)
    np.testing.assert_array_equal(y, x[indices])
    assert witness.uses("shfl.sync.idx")
