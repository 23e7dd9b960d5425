"""nvcc's kernels around single intrinsics give NumPy's results."""

import numpy as np
import pytest
from cute_witness import cute_kernel


def run(gpu, name, arguments, threads, grid=1):
    cute_kernel("intrinsics.cu", name, threads).run(gpu, arguments, grid)


@pytest.mark.parametrize("kernel", ["round_to_whole", "round_f16_to_whole", "round_bf16_to_whole"])
def test_rounding_to_whole_numbers(newest_gpu, kernel):
    x, y = np.arange(-64, 64, dtype=np.float32) / 4, np.zeros((128, 4), np.float32)
    run(newest_gpu, kernel, [x, y], 128)
    np.testing.assert_array_equal(y.T, [np.floor(x), np.ceil(x), np.trunc(x), np.rint(x)])


def test_conversions_of_integers(newest_gpu):
    ties = [257, 259, 2049, 2051, 65519, 65520, 2**31 + 2**23, 2**31 + 2**23 + 1]
    spread = np.random.default_rng(0).integers(0, 2**64, 64, np.uint64)
    x = np.array([*ties, *(int(each) >> shift for shift, each in enumerate(spread))], np.uint64)
    reals, words = np.zeros((x.size, 4), np.float32), np.zeros(x.size, np.int32)
    run(newest_gpu, "convert_integers", [x, reals, words], x.size)
    low = x.astype(np.uint32).astype(np.float64)
    fraction, exponent = np.frexp(low)
    with np.errstate(over="ignore"):
        halves = [each.astype(float).astype(np.float16) for each in (low, x, x // 3 % 2**16)]
    bfloats = np.ldexp(np.rint(fraction * 256), exponent - 8)
    np.testing.assert_array_equal(reals.T, [bfloats, *halves])
    np.testing.assert_array_equal(words, np.trunc(x.astype(np.int16) / 7))


def test_shuffles_votes_and_counting_barriers(newest_gpu):
    x = np.random.default_rng(0).integers(1, 9, (2, 32), np.int32)
    x[1, 7] = 0
    y, lanes = np.zeros((10, 2, 32), np.int32), np.arange(32)
    run(newest_gpu, "across_lanes", [x, y], 64)
    expected = [
        x[:, np.where(lanes % 16 < 13, lanes + 3, lanes)],
        x[:, np.where(lanes % 8 >= 2, lanes - 2, lanes)],
        x[:, lanes // 8 * 8 + 5],
        [[1], [0]],
        [[0], [1]],
        ((x[:, :, None] == x[:, None, :]) << lanes).sum(-1).astype(np.int32),
        np.bitwise_xor.reduce(x, 1, keepdims=True),
        (x > 4).sum(),
        0,
        1,
    ]
    np.testing.assert_array_equal(y, [np.broadcast_to(rows, x.shape) for rows in expected])


def test_storing_and_loading_matrices(newest_gpu):
    x = np.arange(1, 257, dtype=np.uint16).reshape(4, 8, 8)
    y = np.zeros((26, 8, 8), np.uint16)
    run(newest_gpu, "move_matrices", [x, y], 32)
    stored = [
        np.concatenate([matrices[:count], 0 * x[count:]])
        for matrices in (x, x.transpose(0, 2, 1))
        for count in (1, 2, 4)
    ]
    np.testing.assert_array_equal(y, np.concatenate([*stored, [x[0], x[0].T]]))


def test_relaying_rows_through_a_cluster(newest_gpu):
    x = np.arange(5 * 64, dtype=np.int32)
    y = np.zeros_like(x)
    run(newest_gpu, "relay", [x, y, np.int32(5)], 64, grid=2)
    np.testing.assert_array_equal(y, 2 * x)
