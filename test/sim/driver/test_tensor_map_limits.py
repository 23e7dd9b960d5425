"""cuTensorMapEncodeTiled accepts a map at each limit, and refuses one just past it."""

import cuda_driver as cu
import numpy as np
import pytest

FLOAT16, INT32 = cu.TENSOR_TYPES["float16"], cu.TENSOR_TYPES["int32"]
VALID = {
    "type": FLOAT16,
    "rank": 3,
    "address": 1 << 48,
    "extents": [64] * 6,
    "strides": [128] * 5,
    "box": [16] * 6,
    "steps": [1] * 6,
    "interleave": 0,
    "swizzle": 0,
    "promotion": 0,
    "fill": 0,
}
ARRAYS = {"extents": np.uint64, "strides": np.uint64, "box": np.uint32, "steps": np.uint32}


def encode(gpu, into=None, **changes):
    fields = [ARRAYS.get(name, int)(value) for name, value in (VALID | changes).items()]
    into = cu.aligned_bytes(128, 64) if into is None else into
    return gpu.status("cuTensorMapEncodeTiled", into, *fields)


@pytest.mark.parametrize(
    ("common", "field", "allowed", "refused", "reason"),
    [
        ({}, "rank", 1, 0, "rank 0"),
        ({}, "rank", 5, 6, "rank 6"),
        ({"interleave": 1}, "rank", 3, 2, "rank 2"),
        ({}, "type", 12, 13, "data type 13"),
        ({}, "address", 16, 8, "not a multiple of 16"),
        ({"interleave": 2, "swizzle": 1}, "address", 32, 16, "not a multiple of 32"),
        ({}, "extents", [1, 1, 1], [1, 1, 0], "extent 0"),
        ({}, "extents", [1, 2**32, 1], [1, 2**32 + 1, 1], "extent 4294967297"),
        ({}, "strides", [128, 144], [128, 136], "stride 136"),
        ({}, "strides", [128, 2**40 - 16], [128, 2**40], "stride 1099511627776"),
        ({"interleave": 2, "swizzle": 1}, "strides", [160, 128], [144, 128], "stride 144"),
        ({}, "box", [8, 1, 1], [8, 1, 0], "box extent 0"),
        ({}, "box", [8, 256, 1], [8, 257, 1], "box extent 257"),
        ({}, "box", [24, 1, 1], [20, 1, 1], "40 bytes"),
        ({"swizzle": 1}, "box", [16, 1, 1], [24, 1, 1], "swizzle's 32"),
        ({"swizzle": 2}, "box", [32, 1, 1], [40, 1, 1], "swizzle's 64"),
        ({"swizzle": 3}, "box", [64, 1, 1], [72, 1, 1], "swizzle's 128"),
        ({}, "steps", [1, 8, 1], [1, 9, 1], "element stride 9"),
        ({}, "steps", [1, 1, 1], [0, 1, 1], "element stride 0"),
        ({}, "interleave", 1, 3, "interleave 3"),
        ({"interleave": 2}, "swizzle", 1, 2, "needs the 32-byte swizzle"),
        ({}, "swizzle", 3, 4, "swizzle 4"),
        ({}, "promotion", 3, 4, "promotion 4"),
        ({}, "fill", 1, 2, "fill 2"),
        ({"fill": 1}, "type", FLOAT16, INT32, "filled with NaN"),
    ],
)
def test_limit(newest_gpu, common, field, allowed, refused, reason):
    assert encode(newest_gpu, **common, **{field: allowed}) == 0
    assert encode(newest_gpu, **common, **{field: refused}) == cu.INVALID_VALUE
    assert reason in newest_gpu.last_error()


def test_the_map_itself_is_aligned(newest_gpu):
    assert encode(newest_gpu, cu.aligned_bytes(160, 64)[32:]) == cu.INVALID_VALUE
    assert "aligned to 64" in newest_gpu.last_error()


def test_older_devices_have_no_tensor_maps(gpu):
    assert encode(gpu) == cu.NOT_SUPPORTED


def test_replacing_the_address_is_the_same_as_encoding_again(newest_gpu):
    replaced, fresh = cu.aligned_bytes(128, 64), cu.aligned_bytes(128, 64)
    assert newest_gpu.status("cuTensorMapReplaceAddress", replaced, 32) == cu.INVALID_VALUE
    encode(newest_gpu, replaced)
    encode(newest_gpu, fresh, address=32)
    assert replaced.tobytes() != fresh.tobytes()
    assert newest_gpu.status("cuTensorMapReplaceAddress", replaced, 40) == cu.INVALID_VALUE
    newest_gpu.call("cuTensorMapReplaceAddress", replaced, 32)
    assert replaced.tobytes() == fresh.tobytes()
