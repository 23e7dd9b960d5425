"""What the stored models compute, in NumPy. Each gives its inputs and its outputs, by name."""

import math

import ml_dtypes
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def philox(counter, key):
    """Philox2x32-10, from Salmon and others, "Parallel Random Numbers: As Easy as 1, 2, 3"."""
    low, high, key = int(counter) % 2**32, int(counter) >> 32, int(key) % 2**32
    for _ in range(10):
        top, bottom = divmod(low * 0xD256D193, 2**32)
        low, high, key = top ^ key ^ high, bottom, (key + 0x9E3779B9) % 2**32
    return np.uint64(high << 32 | low).astype(np.int64)


def elementwise(random):
    single = random.uniform(-3, 3, (4, 8)).astype(np.float32)
    positive = random.uniform(0.5, 2, (4, 8)).astype(np.float32)
    i, j = random.integers(-2, 3, (2, 4, 8), np.int32)
    counter, key = random.integers(0, 2**62, (2, 4, 8))
    x, p = single.astype(float), positive.astype(float)
    outputs = {
        **{
            name: getattr(np, name)(x) for name in ["abs", "floor", "ceil", "round", "exp", "expm1"]
        },
        **{name: getattr(np, name)(x) for name in ["sin", "cos", "tanh"]},
        **{name: getattr(np, name)(p) for name in ["sqrt", "log", "log1p"]},
        **{"neg": -x, "atan": np.arctan(x), "erf": np.vectorize(math.erf)(x)},
        **{"sigmoid": 1 / (1 + np.exp(-x)), "pow": p**x, "rem": np.fmod(x, p)},
        **{"add": x + p, "sub": x - p, "mul": x * p, "div": x / p},
        **{"max": np.maximum(x, p), "min": np.minimum(x, p), "select": np.where(i < j, x, p)},
        **{"and": i & j, "or": i | j, "xor": i ^ j, "not": ~i, "bits": single.view(np.int32)},
        **{"eq": i == j, "ne": i != j, "lt": i < j, "le": i <= j, "gt": i > j, "ge": i >= j},
        "philox": np.vectorize(philox)(counter, key),
        "to_f16": single.astype(np.float16),
        "to_bf16": single.astype(ml_dtypes.bfloat16).astype(float),
        "to_f8E4M3FN": single.astype(ml_dtypes.float8_e4m3fn).astype(float),
        "to_f8E5M2": single.astype(ml_dtypes.float8_e5m2).astype(float),
        "to_i8": x.astype(np.int8),
        "to_ui8": np.maximum(x, 0).astype(np.uint8),
        "to_i32": x.astype(np.int32),
    }
    inputs = {"x": single, "positive": positive, "i": i, "j": j, "counter": counter, "key": key}
    return inputs, outputs


def views(random, rows=5):
    x, columns = random.integers(-4, 5, (rows, 8)).astype(np.float32), np.array([6, 0, 3])
    outputs = {
        "transpose": x.T,
        "reshape": x.reshape(-1, 4),
        "slice": x[1::2, 7::-3],
        "window": sliding_window_view(x, 5, axis=1)[:, ::3, ::2],
        "swap": x[:, [2, 3, 0, 1, 6, 7, 4, 5]],
        "broadcast": np.stack([x, x]),
        "concat": np.vstack([x, np.arange(8) / 2]),
        "gather": x[:, columns],
        "sum": x.sum(1, keepdims=True),
        "product": x.prod(1, keepdims=True),
        "max": x.max(1, keepdims=True),
        "min": x.min(1, keepdims=True),
        "iota": np.indices((rows, 2), np.int32)[0],
        "size": np.array(min(rows, 4) + 10 * max(rows - 3, 0) + 100 * (rows % 3)),
    }
    return {"x": x, "columns": columns}, outputs


def linear(random, rows=150):
    """The weights are in the model. Every sum is exact in f16."""
    weights, bias = (np.arange(32 * 40).reshape(32, 40) % 17 - 8) / 16, np.arange(40) / 8 - 2
    x = random.integers(-3, 4, (rows, 32))
    return {"x": x.astype(np.float16)}, {"y": np.maximum(x @ weights + bias, 0)}


def products(random, depth=72):
    """Small integers are exact in TF32."""
    a, b = (random.integers(-9, 10, s).astype(np.float32) for s in [(24, depth), (depth, 16)])
    unsigned = random.integers(0, 256, (24, 32), np.uint8)
    signed = random.integers(-128, 128, (32, 16), np.int8)
    inputs = {"a": a, "b": b, "unsigned": unsigned, "signed": signed}
    return inputs, {"floats": a @ b, "integers": unsigned.astype(np.int32) @ signed}


def cache(random, length=3):
    past, new = (random.normal(size=(2, n, 8)).astype(np.float32) for n in (length, 1))
    return {"past": past, "new": new}, {"present": np.concatenate([past, 2 * new], 1)}


def draw_heads(random, *names):
    return {name: random.uniform(-1, 1, (32, 16)).astype(np.float32) for name in names}


def softmax(scores):
    powers = np.exp(scores.astype(float))
    return powers / powers.sum(1, keepdims=True)


def attention(random):
    inputs = draw_heads(random, "q", "k", "v")
    q, k, v = inputs.values()
    factors = inputs["factors"] = random.integers(0, 3, (32, 32)).astype(np.float32)
    scores = np.where(np.tri(32) > np.tri(32, k=-8), q @ k.T, -np.inf)
    largest = scores.max(1, keepdims=True)
    return inputs, {
        "banded": softmax(scores) @ v,
        "max": largest,
        "sum": np.exp(scores - largest).sum(1, keepdims=True),
        "scaled": (softmax(q @ v.T) * factors) @ k,
    }


def gradients(random):
    inputs = draw_heads(random, "q", "k", "v", "grad_y")
    q, k, v, grad_y = inputs.values()
    weights = softmax(np.where(np.tri(32), q @ k.T, -np.inf))
    y = weights @ v
    grad_scores = weights * (grad_y @ v.T - (grad_y * y).sum(1, keepdims=True))
    return inputs, {
        "y": y,
        "grad_q": grad_scores @ k,
        "grad_k": grad_scores.T @ q,
        "grad_v": weights.T @ grad_y,
    }


def tuned(random, rows=600):
    a, b = (random.uniform(-0.25, 0.25, s).astype(np.float16) for s in [(rows, 256), (256, 192)])
    return {"a": a, "b": b}, {"y": np.tanh(a.astype(float) @ b)}
