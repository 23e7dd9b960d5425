"""What the graph's ops give for integers and booleans. All of them wrap."""

import numpy as np


def remainder(a, b):
    return np.where((b == 0) | (b == -1), 0, np.fmod(a, np.where((b == 0) | (b == -1), 1, b)))


def divide(a, b):
    safe = np.where((b == 0) | (b == -1), 1, b)
    return np.where(b == 0, 0, np.where(b == -1, -a, (a - np.fmod(a, safe)) // safe))


def power(a, b):
    below_one = np.where(np.abs(a) == 1, np.where(b % 2 == 0, 1, a), 0)
    return np.where(b < 0, below_one, np.power(a, np.maximum(b, 0)))


def philox(counter, key):
    """Philox2x32-10, from Salmon and others, "Parallel random numbers: as easy as 1, 2, 3"."""
    half, mask = np.uint64(32), np.uint64(2**32 - 1)
    counter, key = counter.astype(np.uint64), key.astype(np.uint64) & mask
    low, high = counter & mask, counter >> half
    for _ in range(10):
        product = low * np.uint64(0xD256D193)
        low, high = product >> half ^ key ^ high, product & mask
        key = (key + np.uint64(0x9E3779B9)) & mask
    return high << half | low


FUNCTIONS = {
    "neg": np.negative,
    "abs": np.abs,
    "not": np.invert,
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": divide,
    "rem": remainder,
    "pow": power,
    "max": np.maximum,
    "min": np.minimum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "philox": philox,
}


def reduce(combiner, x, axes):
    limits = np.iinfo(x.dtype)
    function, initial = {
        "sum": (np.add, 0),
        "product": (np.multiply, 1),
        "max": (np.maximum, limits.min),
        "min": (np.minimum, limits.max),
    }[combiner]
    return function.reduce(x, axes, x.dtype, keepdims=True, initial=initial)
