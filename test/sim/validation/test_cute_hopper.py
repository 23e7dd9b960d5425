"""nvcc's sm_90a kernels, written with CuTe, give NumPy's results with no finding."""

import re

import numpy as np
import pytest
from cute_witness import FOLDER, cute_kernel
from ml_dtypes import bfloat16
from references import assert_is_exact_product, box_of, overlap, whole_operands

DTYPES = {"f16": np.float16, "bf16": bfloat16, "tf32": np.float32}


def listed_products():
    """The kernels that wgmma_layouts.cu instantiates: type, place of A, place of B, N."""
    text = (FOLDER / "wgmma_layouts.cu").read_text()
    for kind, rest in re.findall(r"PRODUCT\((\w+), (\w+, \w+, \d+)\)", text):
        for name in ["f16", "bf16"] if kind == "T" else [kind]:
            yield "_".join([name, *rest.split(", ")])


@pytest.mark.parametrize("name", list(listed_products()))
def test_wgmma_layout(newest_gpu, name):
    kind, *_, n = name.split("_")
    a, b = whole_operands(64, int(n), 64, DTYPES[kind])
    d = np.zeros((64, int(n)), np.float32)
    witness = cute_kernel("wgmma_layouts.cu", name, shared=a.nbytes + b.nbytes)
    witness.run(newest_gpu, [a, b.T.copy(), d])
    assert_is_exact_product(d, a, b)


def test_wgmma_with_f16_sums(newest_gpu):
    a, b = whole_operands(64, 32, 64, np.float16)
    d = np.zeros((64, 32), np.float16)
    witness = cute_kernel("wgmma_layouts.cu", "f16_sums", shared=a.nbytes + b.nbytes)
    witness.run(newest_gpu, [a, b.T.copy(), d])
    assert_is_exact_product(d, a, b)


class BoxCase:
    """A box that sticks out of its tensor at the far end of every other dimension."""

    def __init__(self, gpu, rank, dtype, swizzle):
        width = (swizzle or 48) // np.dtype(dtype).itemsize
        self.box = (2, 3, 2, 9, width)[-rank:]
        shape = (3, 4, 3, 11, 2 * width)[-rank:]
        self.corner = np.array([2, 0, 1, 4, width + (width > 16 and swizzle != 64) * 16][-rank:])
        self.tensor = np.random.default_rng(0).integers(1, 250, shape).astype(dtype)
        self.address = gpu.upload(self.tensor)
        self.map = gpu.tensor_map(self.address, self.tensor, self.box, swizzle)
        self.size = int(np.prod(self.box)) * self.tensor.itemsize
        self.swizzle = swizzle

    def run(self, gpu, kernel, plain, blocks=1):
        fields = [self.size, self.swizzle, len(self.box), *self.corner[::-1], 0, 0, 0, 0]
        arguments = [self.map, np.void(np.int32(fields[:8]).tobytes()), plain]
        witness = cute_kernel("tma_boxes.cu", kernel, threads=64, shared=self.size + 8)
        witness.run(gpu, arguments, blocks, cluster=blocks)


ELEMENTS = [np.uint8, np.uint16, np.float16, bfloat16, np.int32, np.uint32, np.float32, np.int64]
every_rank = pytest.mark.parametrize("rank", [1, 2, 3, 4, 5])
every_swizzle = pytest.mark.parametrize("swizzle", [0, 32, 64, 128])


@every_rank
@every_swizzle
@pytest.mark.parametrize("blocks", [1, 2], ids=["alone", "multicast"])
def test_tma_load(newest_gpu, rank, swizzle, blocks):
    for dtype in ELEMENTS:
        case = BoxCase(newest_gpu, rank, dtype, swizzle)
        case.corner[0] -= 3 * (rank > 2)
        plain = np.ones((blocks, *case.box), dtype)
        case.run(newest_gpu, "load", plain, blocks)
        np.testing.assert_array_equal(plain, [box_of(case.tensor, case.corner, case.box)] * blocks)


@every_rank
@every_swizzle
def test_tma_store(newest_gpu, rank, swizzle):
    for dtype in ELEMENTS:
        case = BoxCase(newest_gpu, rank, dtype, swizzle)
        plain = np.random.default_rng(1).integers(1, 250, case.box).astype(dtype)
        case.run(newest_gpu, "store", plain)
        inside, of_box = overlap(case.tensor.shape, case.corner, case.box)
        case.tensor[inside] = plain[of_box]
        stored = newest_gpu.download(case.address, case.tensor.shape, dtype)
        np.testing.assert_array_equal(stored, case.tensor)


@pytest.mark.parametrize("blocks", [1, 2, 4])
def test_warp_specialised_gemm(newest_gpu, blocks):
    m, n, k = 500, 168, 296
    a, b = whole_operands(m, n, k, np.float16)
    tensors = [a, b.T.copy(), np.zeros((m, n), np.float16)]
    addresses = [newest_gpu.upload(tensor) for tensor in tensors]
    maps = [
        newest_gpu.tensor_map(address, tensor, (rows, 64), swizzle=128)
        for address, tensor, rows in zip(addresses, tensors, (128, 64 // blocks, 64), strict=True)
    ]
    witness = cute_kernel("specialised_gemm.cu", f"cluster_of_{blocks}", 384, shared=81 * 1024)
    witness.run(newest_gpu, [*maps, np.int32(n), np.int32(k)], grid=4)
    assert_is_exact_product(newest_gpu.download(addresses[2], (m, n), np.float16), a, b)
    assert witness.uses("setmaxnreg") and witness.uses("stmatrix")
    assert witness.uses(r"cp.async.bulk\S*multicast") == (blocks > 1)
