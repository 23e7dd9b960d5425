"""Triton's matrix products give NumPy's results on the simulator."""

import re

import numpy as np
import pytest
from cuda_driver import Driver
from ml_dtypes import bfloat16
from ptx_probe import in_new_process
from references import assert_is_product, random_operands, truncated_to_tf32
from triton_witness import compile_for, run_witness


def gemm_arguments(a, b, transpose_a=False, transpose_b=False):
    (m, k), n = a.shape, b.shape[1]
    stored = [a.T.copy() if transpose_a else a, b.T.copy() if transpose_b else b]
    return [*stored, np.zeros((m, n), np.float32), *np.int32([m, n, k])]


def multiply(gpu, a, b, tile, transpose_a=False, transpose_b=False, **options):
    arguments = gemm_arguments(a, b, transpose_a, transpose_b)
    grid = (-(-a.shape[0] // tile[0]), -(-b.shape[1] // tile[1]))
    options.update(TILE_M=tile[0], TILE_N=tile[1], TILE_K=tile[2])
    options.update(TRANSPOSE_A=transpose_a, TRANSPOSE_B=transpose_b)
    return arguments[2], run_witness(gpu, "gemm", arguments, grid, **options)


@pytest.mark.parametrize("transpose_a", [False, True])
@pytest.mark.parametrize("transpose_b", [False, True])
def test_f16_in_every_operand_order(gpu, transpose_a, transpose_b):
    a, b = random_operands(128, 192, 160, np.float16)
    c, witness = multiply(gpu, a, b, (64, 64, 32), transpose_a, transpose_b)
    assert_is_product(c, a, b)
    assert witness.uses(r"mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32")
    assert witness.uses(r"ldmatrix\S*x4.trans") == (transpose_a or not transpose_b)
    assert witness.uses(r"ldmatrix\S*x4.shared") == (transpose_b or not transpose_a)


@pytest.mark.parametrize("transpose_b", [False, True])
def test_narrow_tiles_load_two_matrices_at_a_time(gpu, transpose_b):
    a, b = random_operands(32, 32, 64, np.float16)
    c, witness = multiply(gpu, a, b, (16, 16, 16), transpose_b=transpose_b, warps=2)
    assert_is_product(c, a, b)
    assert witness.uses(r"ldmatrix\S*x2.shared" if transpose_b else r"ldmatrix\S*x2.trans")


def test_large_tile_does_the_expected_work(gpu):
    m, n, k = 256, 256, 256
    a, b = random_operands(m, n, k, np.float16)
    c, _ = multiply(gpu, a, b, (128, 128, 32), transpose_b=True, stages=4)
    assert_is_product(c, a, b)
    counters = gpu.counters()
    assert counters.tensor_instructions == m * n * k // (16 * 8 * 16)
    assert counters.global_bytes_read == 2 * a.nbytes + 2 * b.nbytes
    assert counters.global_bytes_written == c.nbytes
    assert counters.shared_bank_conflicts == 0


def test_bf16(gpu):
    a, b = random_operands(64, 128, 96, bfloat16)
    c, witness = multiply(gpu, a, b, (64, 64, 32))
    assert_is_product(c, a, b)
    assert witness.uses(r"mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32")


def test_f16_accumulator(gpu):
    a, b = random_operands(64, 64, 64, np.float16)
    c, witness = multiply(gpu, a, b, (32, 32, 32), HALF_SUMS=True)
    assert_is_product(c, a, b, unit=2.0**-11)
    assert witness.uses(r"mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16")


@pytest.mark.parametrize(("n", "k", "copy_size"), [(80, 112, 16), (76, 100, 8), (74, 102, 4)])
def test_ragged_edges_are_filled_with_zeros(gpu, n, k, copy_size):
    a, b = random_operands(37, n, k, np.float16)
    c, witness = multiply(gpu, a, b, (32, 32, 32), MASKED=True)
    assert_is_product(c, a, b)
    assert witness.uses(rf"cp.async.c[ag].shared.global .*\], {copy_size:#x}, %r")


@pytest.mark.parametrize("transpose_b", [False, True])
def test_tf32_ignores_the_low_mantissa_bits(gpu, transpose_b):
    a, b = random_operands(64, 128, 96, np.float32)
    c, witness = multiply(gpu, a, b, (64, 64, 32), transpose_b=transpose_b)
    assert_is_product(c, truncated_to_tf32(a), truncated_to_tf32(b))
    assert witness.uses(r"mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32")


def test_three_tf32_products_reach_f32_accuracy(gpu):
    a, b = random_operands(64, 64, 96, np.float32)
    c, witness = multiply(gpu, a, b, (32, 32, 32), PRECISION="tf32x3")
    assert_is_product(c, a, b)
    assert witness.uses(r"cvt.rna.tf32.f32")


@pytest.mark.parametrize("removed", [r"cp\.async\.wait_group[^;]*;", r"bar\.sync[^;]*;"])
def test_missing_synchronisation_gives_wrong_results(unchecked_gpu, removed):
    arguments = gemm_arguments(*random_operands(64, 64, 160, np.float16))
    witness = compile_for("gemm", arguments, TILE_M=64, TILE_N=64, TILE_K=32)
    witness.ptx = re.sub(removed, "", witness.ptx)
    witness.run(unchecked_gpu, arguments, 1)
    assert np.isnan(arguments[2]).any()


def product_bytes(dtype):
    with Driver() as gpu:
        return multiply(gpu, *random_operands(64, 128, 96, dtype), (64, 64, 32))[0].tobytes()


@pytest.mark.parametrize("dtype", [np.float16, bfloat16, np.float32])
def test_host_instructions_and_checks_do_not_change_the_bits(dtype):
    expected = product_bytes(dtype)
    switches = {"TILEFUSE_SIM_AVX2": "off", "TILEFUSE_SIM_CHECKS": "off"}
    assert in_new_process(product_bytes, dtype, environment=switches) == expected
