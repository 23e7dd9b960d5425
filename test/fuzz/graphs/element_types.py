"""The graph dialect's element types, by their names in graph text."""

import ml_dtypes
import numpy as np

DTYPES = {
    "f32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "i64": np.int64,
    "i32": np.int32,
    "i8": np.int8,
    "ui8": np.uint8,
    "i1": np.bool_,
}
FLOATS, FLOAT_BYTES = ("f32", "f16", "bf16"), ("f8E4M3FN", "f8E5M2")
INTEGERS, INTEGER_BYTES = ("i32", "i64"), ("i8", "ui8")
NUMBERS, BYTES = FLOATS + INTEGERS, FLOAT_BYTES + INTEGER_BYTES
FORMATS = {name: ml_dtypes.finfo(DTYPES[name]) for name in FLOATS + FLOAT_BYTES}


def is_float(type):
    return type in FORMATS


def largest(type):
    return float(FORMATS[type].max)


def spacing(type):
    """Of the type's values, relative to their size, at most."""
    return float(FORMATS[type].eps)


def round_to(x, type):
    """Rounds float64 values once, to nearest even. Those too large become infinite."""
    if type in ("f32", "f16"):
        return x.astype(DTYPES[type]).astype(np.float64)
    format = FORMATS[type]
    step = np.maximum(np.frexp(x)[1] - 1, format.minexp) - format.nmant
    rounded = np.ldexp(np.rint(np.ldexp(x, -step)), step)
    return np.where(np.abs(rounded) > largest(type), np.copysign(np.inf, x), rounded)


def file_dtype(type):
    """A .npy file holds the floats that NumPy lacks as f32."""
    return np.dtype(np.float32 if type in ("bf16", *FLOAT_BYTES) else DTYPES[type])
