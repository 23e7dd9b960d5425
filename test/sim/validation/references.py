"""Operands for the witnesses, and NumPy's results for them."""

import numpy as np


def normal(shape, dtype=np.float32, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(dtype)


def random_operands(m, n, k, dtype):
    rng = np.random.default_rng(0)
    return rng.normal(size=(m, k)).astype(dtype), rng.normal(size=(k, n)).astype(dtype)


def assert_is_product(c, a, b, unit=2.0**-23):
    """Allows an error of a few `unit`s of the sum of the products' magnitudes."""
    a, b = a.astype(np.float64), b.astype(np.float64)
    assert np.all(np.abs(c - a @ b) <= 4 * unit * (np.abs(a) @ np.abs(b)))


def whole_operands(m, n, k, dtype):
    """Operands whose product is exact even in f16."""
    rng = np.random.default_rng(0)
    return rng.integers(-3, 4, (m, k)).astype(dtype), rng.integers(-3, 4, (k, n)).astype(dtype)


def assert_is_exact_product(c, a, b):
    product = a.astype(np.float32) @ b.astype(np.float32)
    np.testing.assert_array_equal(c, product.astype(c.dtype))


def truncated_to_tf32(x):
    return (x.view(np.uint32) & np.uint32(0xFFFFE000)).view(np.float32)


def softmax_of(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def attention_of(q, k, v, causal):
    q, k, v = (x.astype(np.float64) for x in (q, k, v))
    scores = q @ k.swapaxes(-1, -2) * q.shape[-1] ** -0.5
    if causal:
        scores = np.where(np.tri(scores.shape[-1], dtype=bool), scores, -np.inf)
    return softmax_of(scores) @ v


def box_of(tensor, corner, box, fill=0):
    """The box at `corner`, with `fill` wherever it is outside the tensor."""
    result = np.full(box, fill, tensor.dtype)
    inside, of_box = overlap(tensor.shape, corner, box)
    result[of_box] = tensor[inside]
    return result


def overlap(shape, corner, box):
    """What a tensor and a box have in common, as an index into each."""
    first, last = np.clip(corner, 0, shape), np.clip(np.add(corner, box), 0, shape)
    return tuple(map(slice, first, last)), tuple(map(slice, first - corner, last - corner))
