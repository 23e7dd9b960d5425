"""Triton's 8-bit products and conversions give NumPy's results."""

import numpy as np
import pytest
from byte_types import (
    DTYPES,
    FLOAT_PAIRS,
    every_byte,
    exact_operands,
    floats_around_float8,
    product_of,
    saturated,
)
from cuda_driver import Driver
from test_triton_kernels import assert_same_floats, convert
from triton_witness import Boxes, run_witness

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def sums_for(a, b):
    return np.zeros((len(a), b.shape[1]), np.int32 if a.dtype == np.int8 else np.float32)


@pytest.mark.parametrize(
    ("sm", "pair", "tile", "transpose_b"),
    [
        (80, ("s8", "s8"), (32, 32, 64), True),
        (80, ("s8", "s8"), (32, 32, 64), False),
        *((89, pair, (32, 32, 64), True) for pair in FLOAT_PAIRS),
        (90, ("s8", "s8"), (64, 64, 64), False),
        (90, ("e4m3", "e5m2"), (64, 64, 64), True),
    ],
    ids=str,
)
def test_gemm(sm, pair, tile, transpose_b):
    m, n, k = 64, 64, 256
    a, b = exact_operands(m, n, k, *pair)
    c = sums_for(a, b)
    arguments = [a, b.T.copy() if transpose_b else b, c, *np.int32([m, n, k])]
    options = dict(zip(("TILE_M", "TILE_N", "TILE_K"), tile, strict=True), TRANSPOSE_B=transpose_b)
    with Driver(f"sm_{sm}") as gpu:
        grid = (m // tile[0], n // tile[1])
        witness = run_witness(gpu, "gemm", arguments, grid, sm=sm, **options)
    np.testing.assert_array_equal(c, product_of(a, b))
    assert witness.uses(rf"{'wgmma' if sm == 90 else 'mma'}\S*k32\S*32.{pair[0]}.{pair[1]}")


@pytest.mark.parametrize("name", ["s8", "e4m3"])
def test_gemm_from_boxes_of_bytes(newest_gpu, name):
    """No extent is a multiple of the tile."""
    a, b = exact_operands(72, 264, 304, name, name)
    c = sums_for(a, b)
    boxes = [Boxes(a, (64, 128)), Boxes(b.T.copy(), (256, 128)), Boxes(c, (64, 256))]
    arguments = [*boxes, np.int32(304)]
    witness = run_witness(newest_gpu, "box_gemm", arguments, (2, 2), sm=90, TRANSPOSE_B=True)
    np.testing.assert_array_equal(c, product_of(a, b))
    assert witness.uses(rf"wgmma\S*k32\S*32.{name}.{name}") and witness.uses("cp.async.bulk.tensor")


@pytest.mark.parametrize("name", ["e4m3", "e5m2"])
@pytest.mark.parametrize(("sm", "source", "form"), [(89, "f16", "f16x2"), (90, "f32", "f32")])
def test_float8_conversions(name, sm, source, form):
    """On sm_89 Triton cuts an f32 to f16 first, which rounds twice."""
    x = floats_around_float8(name).astype(DTYPES[source])
    with Driver(f"sm_{sm}") as gpu:
        narrow, narrowing = convert(gpu, x, DTYPES[name], sm=sm)
        wide, widening = convert(gpu, every_byte(name), np.float32, width=256, sm=sm)
    assert_same_floats(narrow, saturated(x, name))
    assert_same_floats(wide, every_byte(name).astype(np.float32))
    assert narrowing.uses(f"cvt.rn.satfinite.{name}x2.{form}")
    assert widening.uses(f"cvt.rn.f16x2.{name}x2")


@pytest.mark.parametrize("source", ["s8", "u8"])
@pytest.mark.parametrize("target", ["f16", "bf16", "f32", "s32"])
def test_widening_every_byte(newest_gpu, source, target):
    y, _ = convert(newest_gpu, every_byte(source), DTYPES[target], width=256, sm=90)
    np.testing.assert_array_equal(y, every_byte(source).astype(DTYPES[target]))
