"""Triton's sm_90a kernels give NumPy's results, with no finding."""

import numpy as np
import pytest
from ml_dtypes import bfloat16
from references import (
    assert_is_exact_product,
    assert_is_product,
    attention_of,
    box_of,
    normal,
    overlap,
    random_operands,
    truncated_to_tf32,
    whole_operands,
)
from test_triton_gemm import multiply
from triton_witness import Boxes, run_witness

WGMMA = r"wgmma.mma_async"
TMA_LOAD = r"cp.async.bulk.tensor.\dd.shared"
TMA_STORE = r"cp.async.bulk.tensor.\dd.global"


@pytest.mark.parametrize(
    ("dtype", "order", "tile"),
    [
        (np.float16, "nt", (128, 128, 64)),
        (np.float16, "nn", (64, 128, 32)),
        (np.float16, "tn", (64, 32, 16)),
        (bfloat16, "tt", (128, 64, 32)),
    ],
)
def test_gemm(newest_gpu, dtype, order, tile):
    a, b = random_operands(128, 128, 5 * tile[2], dtype)
    c, witness = multiply(newest_gpu, a, b, tile, order[0] == "t", order[1] == "t", sm=90)
    assert_is_product(c, a, b)
    assert witness.uses(WGMMA) and witness.uses("cp.async.cg")


def test_tf32_gemm(newest_gpu):
    a, b = random_operands(64, 128, 96, np.float32)
    c, witness = multiply(newest_gpu, a, b, (64, 64, 32), transpose_b=True, sm=90)
    assert_is_product(c, truncated_to_tf32(a), truncated_to_tf32(b))
    assert witness.uses(WGMMA + r"\S*tf32")


def test_three_tf32_products(newest_gpu):
    a, b = random_operands(64, 64, 96, np.float32)
    c, witness = multiply(newest_gpu, a, b, (64, 64, 32), PRECISION="tf32x3", sm=90)
    assert_is_product(c, a, b)
    assert witness.uses(WGMMA + r"\S*tf32")


def box_gemm(gpu, dtype, tile, transpose_b=True, **options):
    """No extent is a multiple of the tile, so loads are filled and stores are clipped."""
    tile_m, tile_n, tile_k = tile
    m, n, k = tile_m + 24, tile_n + 40, 7 * tile_k - 8
    a, b = whole_operands(m, n, k, dtype)
    c = np.zeros((m, n), dtype)
    right = Boxes(b.T.copy(), (tile_n, tile_k)) if transpose_b else Boxes(b, (tile_k, tile_n))
    arguments = [Boxes(a, (tile_m, tile_k)), right, Boxes(c, (tile_m, tile_n)), np.int32(k)]
    witness = run_witness(
        gpu, "box_gemm", arguments, (2, 2), sm=90, TRANSPOSE_B=transpose_b, **options
    )
    assert_is_exact_product(c, a, b)
    assert witness.uses(WGMMA) and witness.uses(TMA_LOAD) and witness.uses(TMA_STORE)
    return witness


@pytest.mark.parametrize(
    ("dtype", "tile", "transpose_b", "warps"),
    [
        (np.float16, (128, 128, 64), True, 8),
        (np.float16, (64, 128, 32), False, 4),
        (bfloat16, (64, 64, 16), True, 4),
        (np.float32, (64, 64, 32), True, 4),
    ],
)
def test_tma_gemm(newest_gpu, dtype, tile, transpose_b, warps):
    box_gemm(newest_gpu, dtype, tile, transpose_b, warps=warps)


def test_gemm_in_a_cluster(newest_gpu):
    witness = box_gemm(newest_gpu, np.float16, (128, 128, 64), cluster=2)
    assert witness.cluster == 2 and "%cluster" in witness.ptx


def test_persistent_gemm(newest_gpu):
    m, n, k = 192, 128, 160
    a, b = whole_operands(m, n, k, np.float16)
    c = np.zeros((m, n), np.float16)
    boxes = [Boxes(a, (64, 32)), Boxes(b.T.copy(), (64, 32)), Boxes(c, (64, 64))]
    run_witness(newest_gpu, "persistent_box_gemm", [*boxes, *np.int32([m, n, k])], 2, sm=90)
    assert_is_exact_product(c, a, b)


def test_causal_attention(newest_gpu):
    heads, length, width = 2, 256, 64
    q, k, v = normal((3, heads, length, width), np.float16)
    out = np.zeros_like(q)
    arguments = [q, k, v, out, np.int32(length), np.float32(width**-0.5)]
    witness = run_witness(
        newest_gpu, "causal_attention", arguments, (4, heads), sm=90, HEAD=width, TILE=64
    )
    np.testing.assert_allclose(out, attention_of(q, k, v, causal=True), atol=2e-3)
    assert witness.uses(WGMMA)


@pytest.mark.parametrize(
    ("dtype", "width", "tolerance"), [(np.float16, 128, 2e-3), (bfloat16, 64, 1.6e-2)]
)
def test_tma_attention(newest_gpu, dtype, width, tolerance):
    heads, length = 2, 300
    q, k, v = normal((3, heads, length, width), dtype)
    out = np.zeros_like(q)
    boxes = [Boxes(x, (1, 64, width)) for x in (q, k, v, out)]
    arguments = [*boxes, np.int32(length), np.float32(width**-0.5)]
    witness = run_witness(newest_gpu, "box_attention", arguments, (5, heads), sm=90)
    expected = attention_of(q, k, v, causal=False)
    np.testing.assert_allclose(out.astype(np.float32), expected, atol=tolerance)
    assert witness.uses(WGMMA) and witness.uses(TMA_LOAD)


@pytest.mark.parametrize(
    ("dtype", "box", "nan_fill"),
    [
        (np.uint8, (16, 32), False),
        (np.float16, (32, 32), True),
        (np.int32, (16, 64), False),
        (np.float32, (16, 4), True),
    ],
)
def test_a_box_across_the_edge(newest_gpu, dtype, box, nan_fill):
    x = np.random.default_rng(0).integers(1, 100, (20, 48)).astype(dtype)
    plain, y, corner = np.zeros(box, dtype), np.zeros_like(x), (9, 32)
    arguments = [Boxes(x, box, nan_fill), plain, Boxes(y, box), *np.int32(corner)]
    run_witness(newest_gpu, "shift_box", arguments, sm=90)
    np.testing.assert_array_equal(plain, box_of(x, corner, box, np.nan if nan_fill else 0))
    expected, inside = np.zeros_like(x), overlap(x.shape, corner, box)[0]
    expected[inside] = 2 * x[inside]
    np.testing.assert_array_equal(y, expected)
