"""Steps that spell what the passes look for, often with a twist that must stop them."""

import math

import graph_nodes as ops
import numpy as np
import random_primitives as primitives
from element_types import FLOAT_BYTES, FLOATS, INTEGER_BYTES, largest
from random_tensors import require

HEAD_SIZES = [8, 16, 16, 24, 32, 32, 40, 64, 64, 80, 128]


def twisted(s, x):
    """Mostly `x`. Later steps may use it too, which a rewrite that removes it must notice."""
    if x.rank and s.chance(0.05):
        x = s.pick(
            lambda: primitives.unary(s, x),
            lambda: primitives.binary(s, x),
            lambda: primitives.selection(s, x),
            lambda: ops.slice_axis(x, -1, x.shape[-1] - 1, x.shape[-1], -1),
            lambda: ops.reshape(ops.reshape(x, [math.prod(x.shape)]), x.shape),
            lambda: ops.reshape(x.T, x.shape) if x.rank > 1 else x,
            lambda: ops.cast(ops.cast(x, s.pick(*FLOATS, *FLOAT_BYTES)), x.type),
        )()
    if s.chance(0.15):
        s.pool.append(x)
    return x


def matrices(s, x):
    require(x.rank >= 2)
    return s.as_float(x)


def softmax(s, x, axis=None):
    x = s.as_float(x)
    axis = primitives.any_axis(s, x) if axis is None else axis
    wide = ops.cast(x, "f32") if s.chance(0.6) else x
    shifted = twisted(s, wide - twisted(s, ops.reduce("max", wide, axis)))
    terms = twisted(s, shifted.apply("exp"))
    total = twisted(s, ops.reduce("sum", terms, axis))
    weights = terms / total if s.chance(0.7) else terms * ops.pointwise("div", 1, total)
    if s.chance(0.15):
        weights = ops.select(ops.compare("ne", weights, weights), 0, weights)
    return twisted(s, ops.cast(weights, x.type))


def hardmax(s, x):
    """However `x` is rounded, some element is its maximum."""
    x = ops.cast(s.as_float(x), "f32") if s.chance(0.4) else s.as_float(x)
    axis, combiner = primitives.any_axis(s, x), s.pick("max", "max", "min")
    extreme = ops.reduce(combiner, x, axis)
    predicate = s.pick("eq", "eq", "ge" if combiner == "max" else "le")
    s.wanted.append(ops.compare(predicate, x, extreme))
    return x if s.chance(0.7) else ops.select(s.wanted[-1], x, 0)


def norm(s, x):
    x = s.as_float(x)
    axes = {primitives.any_axis(s, x) for _ in range(s.pick(1, 1, 2))}
    wide = ops.cast(x, "f32")
    length = ops.cast(ops.size("i64", [], math.prod(x.shape[axis] for axis in axes)), "f32")
    if s.chance(0.6):
        wide = twisted(s, wide - ops.reduce("sum", wide, *axes) / length)
    deviation = twisted(s, (ops.reduce("sum", wide * wide, *axes) / length + 0.01).apply("sqrt"))
    return ops.cast(wide / deviation, x.type) * s.partner(x.type, x.shape)


def key_mask(s, shape):
    """Which keys each query sees."""
    type, plane = s.pick("i32", "i64"), shape[-2:]
    queries, keys = ops.iota(type, plane, 0), ops.iota(type, plane, 1)
    behind = queries - keys
    if s.chance(0.3):
        behind = behind + ops.size(type, [], plane[1] - plane[0])
    width = s.pick(1, 3, 20, 70)
    causal = ops.compare("ge", behind, s.pick(0, 0, 0, 1, -5))
    keep = s.pick(
        lambda: causal,
        lambda: ops.compare("gt", keys, queries).apply("not"),
        lambda: ops.pointwise("and", causal, ops.compare("lt", behind, width)),
        lambda: ops.pointwise("or", causal, ops.compare("lt", keys, width)),
        lambda: ops.compare("le", behind.apply("abs"), width),
        lambda: ops.compare(s.pick("eq", "ge"), queries / width, keys / width),
        lambda: ops.compare(s.predicate(), behind, ops.cast(s.positions(plane), type)),
        lambda: ops.pointwise("and", causal, s.condition(shape)),
        lambda: s.condition(shape),
    )()
    is_table = all(isinstance(size, int) for size in keep.shape) and s.chance(0.3)
    return ops.constant("i1", s.oracle.allowed(keep).value) if is_table else keep


def masked(s, scores):
    keep = key_mask(s, scores.shape)
    fill = ops.constant(scores.type, s.pick(-np.inf, -np.inf, -largest(scores.type), -1e4))
    return ops.select(keep, scores, fill) if s.chance(0.6) else scores + ops.select(keep, 0, fill)


def attention_operands(s, x):
    """Queries, keys and values. The queries are `x`, if it is a likely shape for them."""
    x = matrices(s, x)
    if not isinstance(x.shape[-1], int) or x.shape[-1] > 128 or s.chance(0.4):
        batch = s.batch()[:2]
        x = s.fresh(
            x.type, [*batch, s.size(min(s.room_beside(*batch, 32), 200)), s.pick(*HEAD_SIZES)]
        )
    batch, (rows, size) = x.shape[:-2], x.shape[-2:]
    keys = rows if s.chance(0.4) else s.size(s.room_beside(*batch, max(s.most(rows), size, 8)))
    stored = s.broadcastable(batch) if s.chance(0.3) else batch

    def operand(columns):
        if s.chance(0.15) and s.least(keys) > 1:
            parts = [s.fresh(x.type, [*stored, length, columns]) for length in (keys - 1, 1)]
            return ops.broadcast(ops.concat(parts, -2), (*batch, keys, columns))
        return ops.broadcast(s.fresh(x.type, [*stored, keys, columns]), (*batch, keys, columns))

    return x, operand(size), operand(size if s.chance(0.7) else s.pick(*HEAD_SIZES))


def scores_of(s, q, k):
    scale = max(q.shape[-1], 1) ** -0.5 * s.pick(1, 1, 0.5, -1)
    type = s.pick(q.type, "f32")
    scores = s.pick(
        lambda: ops.matmul(q, k.T, type) * scale,
        lambda: ops.matmul(q * scale, k.T, type),
        lambda: ops.matmul(k, q.T, type).T / (1 / scale),
    )()
    if s.chance(0.25):
        scores = s.pick(
            lambda: (scores / 3).apply("tanh") * 3,
            lambda: scores + s.fresh(type, s.broadcastable(scores.shape)),
        )()
    return scores


def dropout_factors(s, like):
    counter = ops.cast(ops.broadcast(s.positions(like.shape), like.shape), "i64")
    bits = ops.pointwise("philox", counter, s.input("i64", []))
    return ops.select(ops.compare("lt", bits, 2**62), ops.constant(like.type, 1.25), 0)


def spelled_attention(s, x):
    q, k, v = attention_operands(s, x)
    scores = twisted(s, scores_of(s, q, k))
    for _ in range(s.pick(0, 1, 1, 2)):
        scores = twisted(s, masked(s, scores))
    weights = softmax(s, scores, -1 if s.chance(0.95) else -2)
    weights = weights * dropout_factors(s, weights) if s.chance(0.1) else weights
    weights = ops.cast(weights, v.type)
    return weights @ v if s.chance(0.9) else (v.T @ weights.T).T


def key_bounds(s, q, k):
    last = s.pick(None, 0, 0, 5, -3, k.shape[-2] - q.shape[-2])
    return {"first": s.pick(None, None, 0, -1, -20, -70, 2), "last": last}


def attention_op(s, x):
    q, k, v = attention_operands(s, x)
    require(v.shape[-1])
    scores = ops.matmul(q, k.T, "f32") * max(q.shape[-1], 1) ** -0.5
    scores = twisted(s, masked(s, scores) if s.chance(0.3) else scores)
    factors = [dropout_factors(s, scores)] if s.chance(0.15) else []
    zero = s.pick(None, "masked", "invalid")
    result = ops.weighted_sum(
        "attention", v.type, scores, v, *factors, zero=zero, **key_bounds(s, q, k)
    )
    if s.chance(0.7):
        return result
    s.pool.append(result)
    top, total = (ops.softmax_statistic(combiner, result) for combiner in ("max", "sum"))
    return s.pick(top, total, top + total.apply("log"))


def backward_attention(s, x):
    q, k, v = attention_operands(s, x)
    rows = (*q.shape[:-1], 1)
    scores = ops.cast(scores_of(s, q, k), "f32")
    is_op = s.chance(0.2)
    scores = masked(s, scores) if s.chance(0.6) else scores
    weights = (scores - s.fresh("f32", rows, limits=(3, 5))).apply("exp")
    if is_op:
        weights = ops.cast(weights, v.type)
        return ops.weighted_sum("chained_matmul", "f32", weights, v, **key_bounds(s, q, k))
    weights = twisted(s, weights)
    incoming = s.fresh(v.type, (*q.shape[:-1], v.shape[-1]), scale=0.2)
    slopes = weights * (ops.matmul(incoming, v.T, "f32") - s.fresh("f32", rows))
    weights, slopes = ops.cast(weights, v.type), ops.cast(twisted(s, slopes), v.type)
    gradients = s.rng.sample([weights.T @ incoming, slopes @ k, slopes.T @ q], s.pick(1, 2, 3))
    s.wanted += gradients[1:]
    return gradients[0]


def linear(s, x, columns):
    depth = x.shape[-1]
    shape, scale = [depth, columns], max(s.most(depth), 1) ** -0.5
    make = s.weights if s.chance(0.8) else s.input
    weights = make(x.type, shape[::-1], scale=scale).T if s.chance(0.5) else None
    y = x @ (weights or make(x.type, shape, scale=scale))
    return y + s.weights(x.type, [columns]) if s.chance(0.5) else y


def projections(s, x):
    """Several products of one value, as attention's and a gated block's are."""
    x = matrices(s, x)
    room = min(s.room_beside(*x.shape[:-1]), s.room_beside(x.shape[-1]))
    columns = s.fixed_size(room)
    first, second = (twisted(s, linear(s, x, columns)) for _ in range(2))
    if s.chance(0.5):
        s.wanted.append(
            rotary(s, linear(s, x, 32)) if s.chance(0.3) else linear(s, x, s.size(room))
        )
    if s.chance(0.5):
        return first * first.apply("sigmoid") * second
    s.wanted.append(first)
    return second


def rotary(s, x):
    x = matrices(s, x)
    if s.chance(0.6):
        x = linear(s, x, s.pick(16, 32, 48, 64, 96, 128))
    require(isinstance(x.shape[-1], int) and x.shape[-1] and x.rank < 5)
    size = s.pick(*(size for size in (2, 8, 12, 16, 32, 64, 128) if x.shape[-1] % size == 0))
    x = ops.reshape(x, (*x.shape[:-1], x.shape[-1] // size, size))
    x = (
        ops.transpose(x, (*range(x.rank - 3), -2 % x.rank, -3 % x.rank, x.rank - 1))
        if s.chance(0.5)
        else x
    )
    half, is_paired = size // 2, s.chance(0.3)
    starts, step = ((0, 1), 2) if is_paired else ((0, half), 1)
    first, second = (twisted(s, ops.slice_axis(x, -1, start, half, step)) for start in starts)

    def joined(*halves):
        if is_paired:
            halves = [ops.reshape(each, (*each.shape, 1)) for each in halves]
        return ops.reshape(ops.concat(halves, -1), x.shape)

    if s.chance(0.5):
        cos, sin = (s.fresh(x.type, s.broadcastable(x.shape)) for _ in range(2))
        return x * cos + joined(second.apply("neg"), first) * sin
    cos, sin = (s.fresh(x.type, s.broadcastable(first.shape)) for _ in range(2))
    return joined(first * cos - second * sin, second * cos + first * sin)


def convolution(s, x):
    """Of `[..., length, channels]`, or pooling."""
    x = matrices(s, x)
    axis = x.rank - 2
    if s.chance(0.5):
        edge = ops.broadcast(ops.constant(x.type, 0), ops.replaced(x.shape, axis, s.pick(1, 2)))
        x = ops.concat([edge, x, edge], axis)
    x = primitives.window(s, x, axis)
    if s.chance(0.25):
        return ops.reduce(s.pick("max", "sum"), x, -2)
    x = x.T if s.chance(0.5) else x
    x = ops.reshape(x, (*x.shape[:-2], x.shape[-2] * x.shape[-1]))
    return linear(s, x, s.size(min(s.room_beside(*x.shape[:-1]), s.room_beside(x.shape[-1]))))


def dequantized(s, stored, type):
    def along_an_axis():
        kept = s.pick(None, *range(stored.rank))
        return [size if axis == kept else 1 for axis, size in enumerate(stored.shape)]

    x = ops.cast(stored, type)
    if stored.type in INTEGER_BYTES and s.chance(0.5):
        x = x - ops.cast(s.weights(stored.type, along_an_axis(), limits=(0, 9)), type)
    limits = (0.002, 0.01) if stored.type in INTEGER_BYTES else (0.2, 1)
    axis, block = s.pick(-1, -2) % x.rank, s.pick(8, 16, 24, 32)
    if isinstance(size := x.shape[axis], int) and size % block == 0 and s.chance(0.4):
        scales = s.weights(type, ops.replaced(x.shape, axis, size // block, 1), limits=limits)
        repeated = ops.broadcast(scales, ops.replaced(x.shape, axis, size // block, block))
        return x * ops.reshape(repeated, x.shape)
    return twisted(s, x * s.weights(type, along_an_axis(), limits=limits))


def quantized_product(s, x):
    x = matrices(s, x)
    kind, depth = s.pick(INTEGER_BYTES, INTEGER_BYTES, FLOAT_BYTES), x.shape[-1]
    columns = s.size(min(s.room_beside(*x.shape[:-1]), 2 * s.room_beside(depth)))
    type, is_transposed = s.pick(*kind), s.chance(0.5)
    limits = {"i8": (-8, 7), "ui8": (0, 15)}.get(type) if s.chance(0.4) else None
    make = s.weights if s.chance(0.8) else s.input
    stored = make(type, [depth, columns][:: -1 if is_transposed else 1], limits=limits)
    weights = dequantized(s, stored, x.type)
    if s.chance(0.15):
        indices = s.input("i64", [s.size(s.room_beside(stored.shape[1]))], limits=(-1, 40))
        return ops.gather(weights, indices, 0)
    if s.chance(0.25):
        x = dequantized(s, ops.cast((x * 20).apply("round"), s.pick(*kind)), x.type)
    elif s.chance(0.5):
        x = dequantized(s, s.fresh(s.pick(*kind), x.shape), x.type)
    return x @ (weights.T if is_transposed else weights)


def cache(s, x):
    """What a decoder does to its keys: an output that may take over an input's memory."""
    axis = primitives.any_axis(s, x)
    others = ops.replaced(x.shape, axis)
    past = s.input(x.type, ops.replaced(x.shape, axis, s.size(s.room_beside(*others))))
    require(past.op == "input")
    present = ops.concat([past, x] if s.chance(0.85) else [x, past], axis)
    s.wanted.append(present)
    s.caches.append((present, past))
    return present


MOTIFS = {
    softmax: 2,
    hardmax: 1.5,
    norm: 2,
    spelled_attention: 5,
    attention_op: 1.5,
    backward_attention: 1.5,
    projections: 2,
    rotary: 2,
    convolution: 2,
    quantized_product: 4,
    cache: 1.5,
}
