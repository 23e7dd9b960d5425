"""The 8-bit and 4-bit types under their PTX names, and operands made of them."""

import ml_dtypes
import numpy as np

DTYPES = {
    "s8": np.int8,
    "u8": np.uint8,
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
    "s4": ml_dtypes.int4,
    "u4": ml_dtypes.uint4,
    "s32": np.int32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
}
INTEGER_PAIRS = [(a, b) for a in ("s8", "u8") for b in ("s8", "u8")]
FLOAT_PAIRS = [(a, b) for a in ("e4m3", "e5m2") for b in ("e4m3", "e5m2")]


def exact_operands(m, n, k, type_of_a, type_of_b):
    """Any integers, or FP8 values so small that their sums are exact in 14 bits."""
    rng = np.random.default_rng(0)

    def draw(shape, name):
        whole = rng.integers(256, size=shape) if name[0] != "e" else rng.integers(-7, 8, shape)
        return whole.astype(DTYPES[name])

    return draw((m, k), type_of_a), draw((k, n), type_of_b)


def product_of(a, b):
    return a.astype(np.float64) @ b.astype(np.float64)


def every_byte(name):
    return np.arange(256, dtype=np.uint8).view(DTYPES[name])


def floats_around_float8(name):
    """2048 floats: each value, the ties between values, their neighbours, and large ones."""
    values = every_byte(name).astype(np.float32)
    ties = (values + np.roll(values, 1)) / 2
    beside = [np.nextafter(ties, np.float32(limit)) for limit in (-np.inf, np.inf)]
    scattered = np.random.default_rng(0).integers(1 << 32, size=510, dtype=np.uint32)
    rest = [values * 1.1, values * 0.4, scattered.view(np.float32), np.float32([np.inf, -np.inf])]
    return np.concatenate([values, ties, *beside, *rest])


def saturated(x, name):
    """`x` rounded to the nearest finite value of the type."""
    dtype = DTYPES[name]
    if name[0] in "su":
        limits = ml_dtypes.iinfo(dtype)
        whole = np.rint(np.nan_to_num(x.astype(np.float64)))
        return np.clip(whole, limits.min, limits.max).astype(np.int32).astype(dtype)
    limit = float(ml_dtypes.finfo(dtype).max)
    return np.clip(x.astype(np.float32), -limit, limit).astype(dtype)
