"""Draws the sizes, data and operands of one random graph."""

import math
import random

import graph_nodes as ops
import numpy as np
from allowed_values import Oracle
from element_types import BYTES, DTYPES, FLOAT_BYTES, FLOATS, is_float, largest
from symbolic_sizes import suits_an_input, symbol, value_of, values_of

ANY_SIZES = [1, 1, 2, 3, 4, 5, 7, 8, 9, 12, 15, 16, 17, 20, 24, 31, 32, 33, 40, 48, 63, 64, 65, 72]
ANY_SIZES += [80, 96, 100, 127, 128, 129, 130, 160, 200, 256, 257, 300]
ALIGNED_SIZES = [8, 16, 16, 24, 32, 32, 40, 48, 64, 64, 64, 72, 80, 96, 128, 128, 192, 256, 320]
LONG_SIZES = [512, 777, 1024, 1500, 2048, 4099, 8192, 20000, 40001]


class Unsuitable(Exception):
    """The step does not apply here."""


def require(condition):
    if not condition:
        raise Unsuitable


class Source:
    def __init__(self, seed):
        self.rng, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.is_symbolic, self.is_aligned = self.chance(0.35), self.chance(0.4)
        self.has_special_values, self.has_empty_sizes = self.chance(0.15), self.chance(0.1)
        self.most_elements = self.pick(1000, 3000, 12000, 12000, 40000)
        if self.chance(0.015):
            self.most_elements = 300000
        self.float = self.pick("f32", "f32", "f16", "f16", "f16", "bf16")
        self.runs = tuple({} for _ in range(1 + self.is_symbolic))
        self.oracle = Oracle(self.runs[0], 0)
        # An input for each symbol, in case it has no other.
        self.binders = []
        # The values that later steps may use again.
        self.pool = []

    def chance(self, probability):
        return self.rng.random() < probability

    def pick(self, *choices):
        require(choices)
        return self.rng.choice(choices)

    def most(self, size):
        return max(value_of(size, run) for run in self.runs)

    def least(self, size):
        return min(value_of(size, run) for run in self.runs)

    def room_beside(self, *sizes):
        """How large one more axis may be."""
        return max(self.most_elements // math.prod(max(self.most(size), 1) for size in sizes), 1)

    def fixed_size(self, limit):
        if self.has_empty_sizes and self.chance(0.12):
            return 0
        sizes = ALIGNED_SIZES if self.is_aligned and limit >= 8 and self.chance(0.9) else ANY_SIZES
        if limit >= LONG_SIZES[0] and self.chance(0.15):
            sizes = LONG_SIZES
        return self.pick(*(size for size in sizes if size <= limit))

    def new_symbol(self, values):
        name = f"n{len(self.runs[0])}"
        for run, value in zip(self.runs, values, strict=True):
            run[name] = value
        self.binders.append(ops.given("i1", [symbol(name)], map(np.zeros, values)))
        return symbol(name)

    def size(self, limit):
        if not self.is_symbolic or self.chance(0.6):
            return self.fixed_size(limit)
        old = [symbol(name) for name in self.runs[0] if self.most(symbol(name)) <= limit]
        if old and self.chance(0.3):
            return self.pick(*old)
        values = [self.fixed_size(limit) for _ in self.runs]
        return self.new_symbol([values[0], self.pick(0, 1, 1) if self.chance(0.1) else values[1]])

    def batch(self):
        return [self.size(self.pick(2, 3, 5)) for _ in range(self.pick(0, 0, 0, 1, 1, 2, 3))]

    def shape(self):
        if self.chance(0.06):
            return [self.size(self.most_elements)][: self.pick(0, 1, 1)]
        batch = self.batch()
        first = self.size(max(self.room_beside(*batch) // self.pick(4, 16, 64), 1))
        pair = [first, self.size(self.room_beside(*batch, first))]
        return batch + pair[:: self.pick(1, -1)]

    def data(self, type, shape, scale=1.0, limits=None):
        if type == "i1":
            return self.numbers.random(shape) < self.pick(0.5, 0.5, 0.9, 0.1)
        if not is_float(type):
            info = np.iinfo(DTYPES[type])
            is_full = type in BYTES or self.chance(0.15)
            limits = limits or (
                (info.min, info.max) if is_full else self.pick((-9, 9), (-999, 999))
            )
            data = np.asarray(self.numbers.integers(*limits, shape, endpoint=True))
            specials = [0, 1, info.min, info.max, -1 if info.min else 2]
        else:
            data = (
                self.numbers.uniform(*limits, shape) if limits else self.numbers.normal(size=shape)
            )
            # Few distinct values make ties, and keep arithmetic exact.
            is_coarse = not limits and self.chance(0.15)
            data = np.asarray((np.rint(data * 2) / 2 if is_coarse else data) * scale)
            specials = [0.0, -0.0, np.nan, 1e-7, largest(type), -largest(type), 1e-40, 100]
            specials += [np.inf, -np.inf] * (type != "f8E4M3FN")
        if self.has_special_values and data.size and self.chance(0.5):
            for _ in range(self.pick(1, 2, 5)):
                data.flat[self.rng.randrange(data.size)] = self.pick(*specials)
        return data

    def input(self, type, shape, **distribution):
        """An input's sizes are numbers or symbols, so other shapes are cut from a larger one."""

        def enough_for(size):
            return self.new_symbol([value_of(size, run) + self.pick(0, 0, 3) for run in self.runs])

        whole = [size if suits_an_input(size) else enough_for(size) for size in shape]
        data = [self.data(type, values_of(whole, run), **distribution) for run in self.runs]
        x = ops.given(type, whole, data)
        return x if x.shape == tuple(shape) else ops.sliced(x, [0] * x.rank, [1] * x.rank, shape)

    def weights(self, type, shape, **distribution):
        """A constant, if the shape allows."""
        if all(isinstance(size, int) for size in shape):
            return ops.constant(type, self.data(type, shape, **distribution))
        return self.input(type, shape, **distribution)

    def fresh(self, type, shape, **distribution):
        """A new input or constant, often seen through a view."""
        shape, rank = list(shape), len(shape)
        make = self.weights if self.chance(0.25) else self.input
        if rank >= 2 and self.chance(0.3):
            order = [*range(rank - 2), rank - 1, rank - 2]
            order = self.rng.sample(order, rank) if self.chance(0.3) else order
            stored = [shape[order.index(axis)] for axis in range(rank)]
            return ops.transpose(make(type, stored, **distribution), order)
        if rank and self.chance(0.12):
            axis, start, step = self.rng.randrange(rank), self.pick(0, 1, 3, 8), self.pick(1, 1, 2)
            whole = ops.replaced(shape, axis, start + shape[axis] * step + self.pick(0, 5, 8))
            return ops.slice_axis(make(type, whole, **distribution), axis, start, shape[axis], step)
        return make(type, shape, **distribution)

    def broadcastable(self, shape):
        if self.chance(0.4):
            return list(shape)
        kept = [size if self.chance(0.6) else 1 for size in shape]
        return kept[self.rng.randint(0, len(shape)) :]

    def scalar(self, type):
        if type == "i1":
            return ops.constant(type, self.chance(0.5))
        if not is_float(type):
            return ops.constant(type, self.pick(0, 1, 1, 2, 3, 4, 7, 16, 100, -1, -2, -5))
        values = [0, 0, -0.0, 1, 1, -1, 0.5, 0.5, 2, 2, 3, 4, -2, 0.125, 0.3, -1.7, 6]
        if self.has_special_values and type not in FLOAT_BYTES:
            values += [np.inf, -np.inf, np.nan, -largest(type)]
        return ops.constant(type, self.pick(*values))

    def positions(self, shape):
        """Integers that follow from indices and sizes alone."""
        type = self.pick("i32", "i64")

        def term():
            if not shape or self.chance(0.15):
                return ops.size(type, [], self.pick(3, *shape) * self.pick(1, 1, 2))
            return ops.iota(type, shape, self.rng.randrange(len(shape)))

        x = term()
        for _ in range(self.pick(0, 1, 1, 2)):
            op = self.pick("add", "sub", "sub", "mul", "div", "rem", "min", "max")
            x = ops.pointwise(op, x, term() if self.chance(0.5) else self.scalar(type))
        return x

    def fits(self, x, shape):
        pairs = zip(x.shape[::-1], shape[::-1], strict=False)
        return x.rank <= len(shape) and all(size in (1, wanted) for size, wanted in pairs)

    def partner(self, type, shape):
        """An operand that broadcasts to `shape`: an earlier value, a scalar, or a new tensor."""
        earlier = [x for x in self.pool if self.fits(x, shape)]
        if earlier and self.chance(0.4):
            return ops.cast(self.pick(*earlier), type)
        if self.chance(0.3):
            return self.scalar(type)
        if type != "i1" and self.chance(0.08 if is_float(type) else 0.3):
            return ops.cast(self.positions(shape), type)
        return self.fresh(type, self.broadcastable(shape))

    def condition(self, shape):
        if self.chance(0.4):
            return self.partner("i1", shape)
        type = self.pick("i32", self.float)
        left = self.positions(shape) if type == "i32" else self.partner(type, shape)
        return ops.compare(self.predicate(), left, self.partner(left.type, shape))

    def predicate(self):
        return self.pick("eq", "ne", "lt", "le", "gt", "ge")

    def as_float(self, x):
        if x.type in FLOATS:
            return x
        return ops.cast(x, self.float) * (0.01 if x.type in ("i8", "ui8") else 1)
