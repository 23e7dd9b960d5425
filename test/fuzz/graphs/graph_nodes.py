"""Graphs as immutable nodes, one for each op of the graph dialect, and the ways to make them."""

import math
from dataclasses import dataclass, field

import numpy as np
from element_types import DTYPES


@dataclass(frozen=True, eq=False)
class Node:
    op: str
    type: str
    shape: tuple
    operands: tuple = ()
    attributes: dict = field(default_factory=dict)

    def __getitem__(self, name):
        return self.attributes[name]

    def __add__(self, other):
        return pointwise("add", self, other)

    def __sub__(self, other):
        return pointwise("sub", self, other)

    def __mul__(self, other):
        return pointwise("mul", self, other)

    def __truediv__(self, other):
        return pointwise("div", self, other)

    def __matmul__(self, other):
        return matmul(self, other)

    @property
    def rank(self):
        return len(self.shape)

    @property
    def T(self):
        return transpose(self, (*range(self.rank - 2), self.rank - 1, self.rank - 2))

    def apply(self, *ops):
        return pointwise(ops[0], self).apply(*ops[1:]) if ops else self


def make(op, type, shape, *operands, **attributes):
    return Node(op, type, tuple(shape), operands, attributes)


def in_order(outputs):
    """Every node that `outputs` need, each after its operands."""
    seen = {}

    def visit(node):
        if node not in seen:
            for operand in node.operands:
                visit(operand)
            seen[node] = None

    for output in outputs:
        visit(output)
    return list(seen)


def given(type, shape, data):
    """An input. `data` has an array for each run."""
    return make("input", type, shape, data=[np.asarray(x).astype(DTYPES[type]) for x in data])


def constant(type, data):
    with np.errstate(all="ignore"):
        data = np.asarray(data).astype(DTYPES[type])
    return make("constant", type, data.shape, data=data)


def iota(type, shape, axis):
    return make("iota", type, shape, axis=axis)


def size(type, shape, formula):
    return make("size", type, shape, formula=formula)


def replaced(shape, axis, *sizes):
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def broadcast(x, shape):
    return x if x.shape == tuple(shape) else make("broadcast", x.type, shape, x)


def reshape(x, shape):
    assert math.prod(shape) == math.prod(x.shape)
    return make("reshape", x.type, shape, x)


def transpose(x, order):
    return make("transpose", x.type, [x.shape[axis] for axis in order], x, order=tuple(order))


def sliced(x, starts, steps, shape):
    return make("slice", x.type, shape, x, starts=tuple(starts), steps=tuple(steps))


def slice_axis(x, axis, start, count, step=1):
    axis %= x.rank
    starts, steps = replaced([0] * x.rank, axis, start), replaced([1] * x.rank, axis, step)
    return sliced(x, starts, steps, replaced(x.shape, axis, count))


def window(x, axis, positions, taps, stride=1, dilation=1):
    shape = replaced(x.shape, axis, positions, taps)
    return make("window", x.type, shape, x, axis=axis, stride=stride, dilation=dilation)


def swap(x, distance):
    return make("swap", x.type, x.shape, x, distance=distance)


def concat(pieces, axis):
    axis %= pieces[0].rank
    shape = replaced(pieces[0].shape, axis, sum(piece.shape[axis] for piece in pieces))
    return make("concat", pieces[0].type, shape, *pieces, axis=axis)


def gather(table, indices, axis):
    shape = replaced(table.shape, axis, *indices.shape)
    return make("gather", table.type, shape, table, indices, axis=axis)


def aligned(*operands):
    """Makes constants of numbers, and broadcasts as NumPy does."""
    type = [x.type for x in operands if isinstance(x, Node)][-1]
    nodes = [x if isinstance(x, Node) else constant(type, x) for x in operands]
    rank = max(x.rank for x in nodes)
    columns = zip(*((1,) * (rank - x.rank) + x.shape for x in nodes), strict=True)
    shape = [next((size for size in sizes if size != 1), 1) for sizes in columns]
    return [broadcast(x, shape) for x in nodes]


def pointwise(op, *operands):
    operands = aligned(*operands)
    return make(op, operands[0].type, operands[0].shape, *operands)


def compare(predicate, a, b):
    a, b = aligned(a, b)
    return make("compare", "i1", a.shape, a, b, predicate=predicate)


def select(condition, on_true, on_false):
    condition, on_true, on_false = aligned(condition, on_true, on_false)
    return make("select", on_true.type, on_true.shape, condition, on_true, on_false)


def cast(x, type):
    return x if x.type == type else make("cast", type, x.shape, x)


def bits(x):
    return make("bits", "i32", x.shape, x)


def reduce(combiner, x, *axes):
    axes = tuple(sorted(axis % x.rank for axis in axes))
    shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    return make("reduce", x.type, shape, x, combiner=combiner, axes=axes)


def matmul(a, b, type=None, tf32=False):
    batch = (a if a.rank >= b.rank else b).shape[:-2]
    a, b = (broadcast(x, (*batch, *x.shape[-2:])) for x in (a, b))
    return make("matmul", type or a.type, (*a.shape[:-1], b.shape[-1]), a, b, tf32=tf32)


def weighted_sum(op, type, weights, values, *factors, first=None, last=None, zero=None):
    """attention or chained_matmul. `first` and `last` are offsets from the query's index."""
    shape = (*weights.shape[:-1], values.shape[-1])
    return make(op, type, shape, weights, values, *factors, first=first, last=last, zero=zero)


def softmax_statistic(combiner, attention):
    shape = (*attention.shape[:-1], 1)
    return make("softmax_statistic", "f32", shape, attention, combiner=combiner)
