"""Steps that apply one primitive op to a value. Each takes a `Source` and the value."""

import math

import graph_nodes as ops
import numpy as np
from element_types import BYTES, DTYPES, FLOAT_BYTES, FLOATS, INTEGER_BYTES, INTEGERS, NUMBERS
from random_tensors import require
from symbolic_sizes import apply, names_in, value_of

FLOAT_FUNCTIONS = ["neg", "abs", "floor", "ceil", "round", "exp", "expm1", "sin", "cos", "atan"]
FLOAT_FUNCTIONS += ["tanh", "tanh", "erf", "sigmoid", "sigmoid", "sqrt", "log", "log1p"]
ARITHMETIC = ["add", "add", "add", "sub", "sub", "mul", "mul", "mul", "max", "min", "div"]
BITWISE = ["and", "or", "xor"]


def widened(s, x):
    """Bytes have no arithmetic."""
    return ops.cast(x, "i32") if x.type in INTEGER_BYTES and s.chance(0.4) else s.as_float(x)


def positive(s, x):
    return x.apply("abs") + s.pick(0.25, 1) if s.chance(0.85) else x


def any_axis(s, x):
    require(x.rank)
    return s.pick(x.rank - 1, *range(x.rank))


def unary(s, x):
    x = widened(s, x) if x.type in BYTES else x
    if x.type not in FLOATS:
        return x.apply("not" if x.type == "i1" else s.pick("neg", "abs", "not"))
    op = s.pick(*FLOAT_FUNCTIONS)
    return (positive(s, x) if op in ("sqrt", "log", "log1p") else x).apply(op)


def binary(s, x):
    x = widened(s, x) if x.type in BYTES else x
    choices = BITWISE if x.type == "i1" else [*ARITHMETIC, "rem", "pow"]
    choices = choices + BITWISE * (x.type in INTEGERS) + ["philox"] * (x.type == "i64")
    op = s.pick(*choices)
    a, b = s.rng.sample([x, s.partner(x.type, x.shape)], 2)
    if x.type in FLOATS and op in ("div", "rem"):
        b = b if b.op == "constant" and not b.rank else positive(s, b)
    if x.type in FLOATS and op == "pow":
        a, b = (x, s.scalar(x.type)) if s.chance(0.6) else (positive(s, a), b)
    return ops.pointwise(op, a, b)


def comparison(s, x):
    x = widened(s, x) if x.type in BYTES else x
    holds = ops.compare(s.predicate(), x, s.partner(x.type, x.shape))
    return holds if s.chance(0.4) else ops.select(holds, x, s.partner(x.type, x.shape))


def selection(s, x):
    return ops.select(s.condition(x.shape), *s.rng.sample([x, s.partner(x.type, x.shape)], 2))


def conversion(s, x):
    if x.type == "f32" and s.chance(0.08):
        return ops.bits(x)
    type = s.pick(*FLOATS, *FLOATS, s.float, s.float, *DTYPES)
    if x.type in FLOATS and type in INTEGERS + INTEGER_BYTES:
        x = x * s.pick(1, 10, 100)
    return ops.cast(x, type)


def broadcast(s, x):
    shape = list(x.shape)
    if x.rank < 5 and (1 not in shape or s.chance(0.3)):
        shape.insert(place := s.rng.randint(0, x.rank), 1)
        x = ops.reshape(x, shape) if place or s.chance(0.5) else x
    axis = s.pick(*(axis for axis, size in enumerate(shape) if size == 1))
    return ops.broadcast(x, ops.replaced(shape, axis, s.size(s.room_beside(*shape))))


def transposition(s, x):
    require(x.rank >= 2)
    return x.T if s.chance(0.5) else ops.transpose(x, s.rng.sample(range(x.rank), x.rank))


def reshape(s, x):
    shape = list(x.shape)
    for _ in range(s.pick(1, 1, 2, 3)):
        axis = s.rng.randrange(len(shape)) if shape else 0
        if axis + 1 < len(shape) and s.chance(0.6):
            shape[axis : axis + 2] = [shape[axis] * shape[axis + 1]]
        elif not shape or (len(shape) < 5 and s.chance(0.15)):
            shape.insert(axis, 1)
        elif isinstance(size := shape[axis], int) and size and len(shape) < 6:
            factor = s.pick(*(each for each in range(1, min(size, 300) + 1) if size % each == 0))
            shape[axis : axis + 1] = s.rng.sample([factor, size // factor], 2)
        elif axis + 1 < len(shape):
            shape[axis : axis + 2] = shape[axis + 1], shape[axis]
    return ops.reshape(x, shape)


def at_most(count, limit):
    """Graph text takes no formula whose value is fixed."""
    is_fixed = value_of(count, dict.fromkeys(names_in(count), 0)) >= limit
    return limit if is_fixed else apply("min", count, limit)


def slice_of(s, size):
    """A start, a step and a count."""
    step = s.pick(1, 1, 1, 1, 2, 3, -1, -1, -2)
    skipped = s.pick(0, 0, 1, 2, 8, s.least(size) // 2) if s.least(size) else 0
    left = size - skipped if s.least(size) >= skipped else apply("max", size - skipped, 0)
    count = (left + (abs(step) - 1)) // abs(step)
    if s.chance(0.3):
        count = s.pick(at_most(count, s.fixed_size(64)), count // 2, min(s.least(count), 1))
    return (skipped if step > 0 else size - 1 - skipped), step, count


def slicing(s, x):
    for axis in {any_axis(s, x), any_axis(s, x)}:
        start, step, count = slice_of(s, x.shape[axis])
        x = ops.slice_axis(x, axis, start, count, step)
    return x


def window(s, x, axis=None):
    axis = any_axis(s, x) if axis is None else axis
    taps, stride, dilation = s.pick(1, 2, 3, 3, 4, 5), s.pick(1, 1, 2, 3), s.pick(1, 1, 2)
    reach = (taps - 1) * dilation + 1
    require(s.least(x.shape[axis]) >= reach and x.rank < 6)
    return ops.window(x, axis, (x.shape[axis] - reach) // stride + 1, taps, stride, dilation)


def swap(s, x):
    require(x.rank and isinstance(size := x.shape[-1], int))
    return ops.swap(x, s.pick(*(d for d in range(1, size // 2 + 1) if size % (2 * d) == 0)))


def concatenation(s, x):
    axis = any_axis(s, x)
    others = ops.replaced(x.shape, axis)

    def piece():
        like = [y for y in s.pool if y.rank == x.rank and ops.replaced(y.shape, axis) == others]
        if like and s.chance(0.35):
            return ops.cast(s.pick(*like), x.type)
        shape = ops.replaced(x.shape, axis, s.size(s.pick(2, 8, s.room_beside(*others))))
        return ops.broadcast(s.partner(x.type, shape), shape)

    pieces = [x, *(piece() for _ in range(s.pick(1, 1, 1, 2, 2, 5)))]
    return ops.concat(s.rng.sample(pieces, len(pieces)) if s.chance(0.7) else pieces, axis)


def gather(s, x):
    if x.type in INTEGERS and x.rank < 4 and s.chance(0.6):
        shape = s.rng.sample([s.size(16), s.size(s.room_beside(*x.shape))], 2)
        return ops.gather(s.fresh(s.float, shape), x, s.pick(0, 1))
    axis = any_axis(s, x)
    room = s.room_beside(*ops.replaced(x.shape, axis))
    shape = s.pick([], [s.size(room)], [s.size(room)], [s.size(2), s.size(max(room // 2, 1))])
    require(x.rank + len(shape) <= 6)
    limits = s.pick((0, max(s.least(x.shape[axis]) - 1, 0)), (-2, s.most(x.shape[axis]) + 1))
    if s.chance(0.25):
        return ops.gather(x, ops.broadcast(s.positions(shape), shape), axis)
    return ops.gather(x, s.fresh(s.pick(*INTEGERS), shape, limits=limits), axis)


def reduction(s, x):
    x = x if x.type in NUMBERS else widened(s, x)
    axes = {any_axis(s, x) for _ in range(s.pick(1, 1, 1, 2, 4))}
    combiner = s.pick("sum", "sum", "sum", "max", "max", "min", "product")
    length = math.prod(max(s.most(x.shape[axis]), 1) for axis in axes)
    if combiner == "product" and x.type in FLOATS and length > 8:
        x = x * (1 / length) + 1
    result = ops.reduce(combiner, x, *axes)
    if combiner == "sum" and x.type in FLOATS and s.chance(0.6):
        result = result / length
    if s.chance(0.4):
        return ops.pointwise(s.pick("sub", "mul", "add", "max"), x, result)
    if s.chance(0.5):
        return ops.reshape(result, [n for axis, n in enumerate(x.shape) if axis not in axes])
    return result


def matmul(s, x):
    x = s.as_float(x) if x.type == "i1" or (x.type in INTEGERS and s.chance(0.6)) else x
    x = x if x.rank >= 2 else ops.reshape(x, (1, 1, *x.shape)[-2:])
    on_left = s.chance(0.7)
    kept, depth = x.shape[-2:] if on_left else x.shape[:-3:-1]
    type = s.pick(
        *next((kind for kind in (INTEGER_BYTES, FLOAT_BYTES) if x.type in kind), [x.type])
    )
    batch = s.pick([], s.broadcastable(x.shape[:-2]), x.shape[:-2])
    size = s.size(min(s.room_beside(*x.shape[:-2], kept), 2 * s.room_beside(*batch, depth)))
    shape = [*batch, depth, size] if on_left else [*batch, size, depth]
    earlier = [
        y
        for each in s.pool
        if each.type == type and each.rank >= 2 and each.shape[:-2] in ((), x.shape[:-2])
        for y in (each, each.T)
        if y.shape[-2 if on_left else -1] == depth
    ]
    if earlier and s.chance(0.25):
        other = s.pick(*earlier)
    else:
        other = s.fresh(type, shape, scale=1 / np.sqrt(max(s.most(depth), 1)))
        other = s.pick(unary, binary, selection)(s, other) if s.chance(0.12) else other
        other = ops.cast(other, type)
    other = ops.broadcast(other, (*x.shape[:-2], *other.shape[-2:]))
    if type in INTEGER_BYTES + INTEGERS:
        result = "i32" if type in INTEGER_BYTES else type
    else:
        result = type if type in FLOATS and s.chance(0.7) else s.pick("f32", *FLOATS)
    a, b = (x, other) if on_left else (other, x)
    return ops.matmul(a, b, result, tf32=type == "f32" and s.chance(0.15))


# Each step, and how often it is drawn.
PRIMITIVES = {
    unary: 9,
    binary: 16,
    comparison: 3,
    selection: 4,
    conversion: 6,
    broadcast: 2,
    transposition: 6,
    reshape: 6,
    slicing: 6,
    window: 2,
    swap: 1,
    concatenation: 6,
    gather: 4,
    reduction: 9,
    matmul: 14,
}
