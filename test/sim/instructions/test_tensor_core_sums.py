"""Tensor cores cut their sums, bit for bit as the published model has it."""

import numpy as np
import pytest
from cuda_driver import Driver
from tensor_core_model import DTYPES, depth_of, factor_types, modelled_dot, multiply

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def dot(arch, row, column, c):
    a, b = np.zeros((1, 16, 16), np.float16), np.zeros((1, 16, 8), np.float16)
    a[0, 0, : len(row)], b[0, : len(column), 0] = row, column
    with Driver(arch) as gpu:
        return float(multiply(gpu, "f16", "f32", a, b, np.full((1, 16, 8), c, np.float32))[0, 0, 0])


@pytest.mark.parametrize(
    ("row", "column", "c", "on_ampere", "on_hopper"),
    [
        # The sum is cut toward zero, where rounding would go up.
        ([1.5 * 2**-12], [2**-12], 1, 1, 1),
        ([-1.5 * 2**-12], [2**-12], -1, -1, -1),
        # Terms keep one bit below a float's on Ampere, and two on Hopper.
        ([2**-12] * 2, [2**-12] * 2, 1, 1 + 2**-23, 1 + 2**-23),
        ([2**-12] * 4, [2**-13] * 4, 1, 1, 1 + 2**-23),
        ([2**-13] * 8, [2**-13] * 8, 1, 1, 1),
        # Ampere adds eight products at a time, and Hopper sixteen.
        ([2**-12] * 9, [2**-12, *[0] * 7, 2**-12], 1, 1, 1 + 2**-23),
        # A product of 2.25 is aligned as one of 1 is.
        ([1.5, *[2**-12] * 4], [1.5, *[2**-12] * 4], 0, 2.25 + 2**-22, 2.25 + 2**-22),
    ],
)
def test_known_features(row, column, c, on_ampere, on_hopper):
    assert dot("sm_80", row, column, c) == on_ampere
    assert dot("sm_90", row, column, c) == on_hopper


def draw(rng, shape, type_name, kind):
    limit = 14 if type_name == "f16" else 126
    values = rng.normal(size=shape)
    if kind == "largest significands":
        values = np.full(shape, 2 - 2.0**-10 if type_name != "bf16" else 2 - 2.0**-7)
    elif kind == "every magnitude":
        values *= np.exp2(rng.integers(-limit - 10, limit // 2 + 3, shape))
    elif kind == "tiny":
        values *= 2.0 ** (-limit - 3 if shape == (16, 8) else -limit // 2 - 3)
    elif kind == "special":
        special = rng.choice([0, 0, 0, 0, 0, 0, -0.0, np.inf, -np.inf, np.nan], shape)
        values = np.where(rng.random(shape) < 0.1, special, values * rng.integers(2, size=shape))
    values = values.astype(DTYPES[type_name])
    if type_name == "tf32":
        values.view(np.uint32)[...] &= 0xFFFFE000
    return values


@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
@pytest.mark.parametrize(
    ("input_type", "sum_type"), [("f16", "f32"), ("f16", "f16"), ("bf16", "f32"), ("tf32", "f32")]
)
def test_random_sums_follow_the_model(arch, input_type, sum_type):
    rng, depth = np.random.default_rng(0), depth_of(input_type)
    kinds = ["normal", "largest significands", "special", *["every magnitude", "tiny"] * 2]
    a, b, c = (
        np.stack([draw(rng, shape, type_name, kind) for kind in kinds])
        for shape, type_name in [
            ((16, depth), input_type),
            ((depth, 8), input_type),
            ((16, 8), sum_type),
        ]
    )
    with Driver(arch) as gpu:
        d = multiply(gpu, input_type, sum_type, a, b, c)
    expected = [
        modelled_dot(arch, input_type, sum_type, a[i, m], b[i, :, n], c[i, m, n])
        for i, m, n in np.ndindex(d.shape)
    ]
    np.testing.assert_array_equal(d.ravel(), expected)


FLOAT8_UNITS = pytest.mark.parametrize(
    ("arch", "wgmma"), [("sm_89", False), ("sm_90", True), ("sm_90", False)]
)


@FLOAT8_UNITS
def test_float8_sums_lose_what_lies_14_bits_down(arch, wgmma):
    """Only Hopper's mma.sync, which is made of f16 products, does not."""
    a, b = np.zeros((1, 16, 32), DTYPES["e4m3"]), np.ones((1, 32, 8), DTYPES["e4m3"])
    a[0, 0, :2], a[0, 1, :2] = 1, 0.5
    with Driver(arch) as gpu:
        d = multiply(gpu, "e4m3", "f32", a, b, np.full((1, 16, 8), 2**13, np.float32), wgmma)
    assert list(d[0, :2, 0] - 2**13) == [2, arch == "sm_90" and not wgmma]


@FLOAT8_UNITS
@pytest.mark.parametrize("input_type", ["e4m3", "e5m2", "e4m3.e5m2", "e5m2.e4m3"])
def test_random_float8_sums_follow_the_model(arch, wgmma, input_type):
    rng = np.random.default_rng(0)

    def factors(shape, name):
        """Ordinary values, subnormal ones, any finite ones, and some that are not."""
        any_bits = rng.integers(256, size=shape, dtype=np.uint8)
        finite = np.nan_to_num(any_bits.view(DTYPES[name]).astype(np.float32), posinf=0, neginf=0)
        tiny = (any_bits & 0x8B).view(DTYPES[name])
        parts = [rng.normal(size=shape), tiny, finite, any_bits.view(DTYPES[name])]
        return np.stack([part.astype(DTYPES[name]) for part in parts])

    a, b = map(factors, [(16, 32), (32, 8)], factor_types(input_type))
    c = (rng.normal(size=(4, 16, 8)) * [[[1]], [[2.0**-20]], [[2.0**20]], [[1]]]).astype(np.float32)
    with Driver(arch) as gpu:
        d = multiply(gpu, input_type, "f32", a, b, c, wgmma)
    expected = [
        modelled_dot(arch, input_type, "f32", a[i, m], b[i, :, n], c[i, m, n], wgmma)
        for i, m, n in np.ndindex(d.shape)
    ]
    np.testing.assert_array_equal(d.ravel(), expected)
