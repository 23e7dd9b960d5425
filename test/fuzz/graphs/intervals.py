"""Interval arithmetic: for each element, every value that docs/numerics.md lets a kernel give.

A fixed tolerance cannot judge a random graph: after a cancellation, a comparison or a floor,
correct results differ by any amount. An interval is wide just there, and a point where the ops are
exact.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np
from element_types import DTYPES, FORMATS, is_float, largest, round_to, spacing

LEAST_NORMAL = 2.0**-126


class Reals(NamedTuple):
    """From `low` to `high`, and NaN where `nan`. If `low` is NaN, then only NaN."""

    low: np.ndarray
    high: np.ndarray
    nan: np.ndarray

    def is_certain(self):
        return ((self.low == self.high) & ~self.nan) | np.isnan(self.low)

    def is_finite(self):
        return np.isfinite(self.low) & np.isfinite(self.high)

    def has_zero(self):
        return (self.low <= 0) & (self.high >= 0)

    def magnitude(self):
        return np.maximum(np.abs(self.low), np.abs(self.high))

    def admits(self, got):
        return np.where(np.isnan(got), self.nan, (self.low <= got) & (got <= self.high))

    def is_telling(self):
        """Whether a wrong value would be likely to lie outside."""
        return self.is_certain() | (self.high - self.low < 0.25 * (self.magnitude() + 0.1))

    def forget(self, where):
        if not np.any(where):
            return self
        low, high = np.where(where, -np.inf, self.low), np.where(where, np.inf, self.high)
        return Reals(low, high, self.nan | where)

    def describe(self, index):
        return f"from {self.low[index]} to {self.high[index]}{' or NaN' * bool(self.nan[index])}"


class Integers(NamedTuple):
    """Integers or booleans: `value`, or anything where it is `unknown`."""

    value: np.ndarray
    unknown: np.ndarray

    def admits(self, got):
        return self.unknown | (got == self.value)

    def is_telling(self):
        return ~self.unknown

    def forget(self, where):
        return Integers(self.value, self.unknown | where)

    def describe(self, index):
        return str(self.value[index])


def exactly(array, type):
    array = np.asarray(array)
    if not is_float(type):
        return Integers(array.astype(DTYPES[type]), np.zeros(array.shape, bool))
    array = array.astype(np.float64)
    return Reals(array, array, np.isnan(array))


def rearranged(function, *operands):
    """Applies a function that only moves elements."""
    return type(operands[0])(*(np.asarray(function(*each)) for each in zip(*operands, strict=True)))


def either(a, b):
    return Reals(np.fmin(a.low, b.low), np.fmax(a.high, b.high), a.nan | b.nan)


def maybe_rounded(x, type):
    """An op may round to its own type, keep f32, or fuse into the next one unrounded."""
    for each in ("f32", type):
        low, high = round_to(x.low, each), round_to(x.high, each)
        x = Reals(np.minimum(x.low, low), np.maximum(x.high, high), x.nan)
    return x


def widened(x, relative, absolute=LEAST_NORMAL):
    """Zeros and infinities stay as they are."""

    def moved(end, direction):
        far = end + direction * (np.abs(end) * relative + absolute)
        return np.where(np.isinf(end) | (end == 0), end, far)

    return Reals(moved(x.low, -1), moved(x.high, 1), x.nan)


def with_ulps(x, ulps, type):
    return widened(x, ulps * spacing(type), ulps * float(FORMATS[type].smallest_subnormal))


def at_corners(function, *operands):
    """For a function that is monotonic in each operand."""
    values = np.array([function(*ends) for ends in itertools.product(*(x[:2] for x in operands))])
    nan = np.isnan(values).any(0)
    for x in operands:
        nan = nan | (x.nan & ~np.isnan(x.low))
    return Reals(np.fmin.reduce(values), np.fmax.reduce(values), nan)


def is_wild(x):
    return ~x.is_certain() & ~x.is_finite()


def arithmetic(function):
    return lambda a, b: at_corners(function, a, b).forget(is_wild(a) | is_wild(b))


def add_off_ties(a, b):
    """A term too small for float64 still decides which way a tie in f32 rounds."""
    total = a + b
    lost = (a - (total - (total - a))) + (b - (total - a))
    below, above = np.nextafter(total, -np.inf), np.nextafter(total, np.inf)
    is_tie = round_to(below, "f32") != round_to(above, "f32")
    return np.where(is_tie & (lost < 0), below, np.where(is_tie & (lost > 0), above, total))


def multiply(a, b):
    result = arithmetic(np.multiply)(a, b)
    nan = (a.has_zero() & np.isinf(b.low)) | (b.has_zero() & np.isinf(a.low))
    return result._replace(nan=result.nan | nan)


def divide(a, b):
    """The sign of a computed zero is not tracked, so a quotient by one may have either sign."""
    result = arithmetic(np.divide)(a, b)
    gives_nan = np.isnan(a.low) | (a.is_certain() & (a.low == 0) & b.is_certain())
    return result.forget(b.has_zero() & ~gives_nan)


def power(a, b):
    certain = a.is_certain() & b.is_certain()
    smooth = a.is_finite() & b.is_finite() & ((a.low > 0) | ((a.high < 0) & b.is_certain()))
    signed_zero = a.has_zero() & (b.low < 0)
    return at_corners(np.power, a, b).forget(~(certain | smooth) | signed_zero)


def remainder(a, b):
    result = at_corners(np.fmod, a, b)
    quotients = at_corners(lambda x, y: np.trunc(x / y), a, b)
    smooth = quotients.is_certain() & quotients.is_finite() & (quotients.magnitude() < 2**40)
    return result.forget(~(a.is_certain() & b.is_certain()) & ~(smooth & ~b.has_zero()))


def absolute(x):
    result = at_corners(np.abs, x)
    return result._replace(low=np.where(x.has_zero(), 0, result.low))


def rising(function, least=-np.inf):
    """For a function that rises from `least`, and is NaN below it."""

    def compute(x):
        straddles = (x.low < least) & (x.high >= least)
        inside = Reals(np.where(straddles, least, x.low), x.high, x.nan | straddles)
        return at_corners(function, inside)

    return compute


def wave(function):
    def compute(x):
        centre, radius = function((x.low + x.high) / 2), (x.high - x.low) / 2
        low, high = np.maximum(centre - radius, -1), np.minimum(centre + radius, 1)
        return Reals(low, high, x.nan | np.isnan(centre)).forget(is_wild(x))

    return compute


EXACT = {
    "neg": lambda x: at_corners(np.negative, x),
    "abs": absolute,
    "floor": rising(np.floor),
    "ceil": rising(np.ceil),
    "round": rising(np.rint),
    "add": arithmetic(add_off_ties),
    "sub": arithmetic(lambda a, b: add_off_ties(a, -b)),
    "mul": multiply,
    "rem": remainder,
    "max": lambda a, b: at_corners(np.maximum, a, b),
    "min": lambda a, b: at_corners(np.minimum, a, b),
}
APPROXIMATE = {
    "sqrt": rising(np.sqrt, 0),
    "exp": rising(np.exp),
    "expm1": rising(np.expm1),
    "log": rising(np.log, 0),
    "log1p": rising(np.log1p, -1),
    "sin": wave(np.sin),
    "cos": wave(np.cos),
    "atan": rising(np.arctan),
    "tanh": rising(np.tanh),
    "erf": rising(np.vectorize(math.erf, otypes=[np.float64])),
    "sigmoid": rising(lambda x: 1 / (1 + np.exp(-x))),
    "div": divide,
    "pow": power,
}
PREDICATES = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}


def compare(predicate, a, b):
    if isinstance(a, Integers):
        return Integers(PREDICATES[predicate](a.value, b.value), a.unknown | b.unknown)
    is_nan = np.isnan(a.low) | np.isnan(b.low)
    apart = ((a.high < b.low) | (b.high < a.low)) & ~a.nan & ~b.nan
    known = is_nan | apart | (a.is_certain() & b.is_certain())
    return Integers(PREDICATES[predicate](a.low, b.low), ~known)


def select(condition, a, b):
    chosen = rearranged(lambda x, y: np.where(condition.value, x, y), a, b)
    if isinstance(a, Integers):
        return chosen.forget(condition.unknown)
    return rearranged(lambda x, y: np.where(condition.unknown, x, y), either(a, b), chosen)


def cast(x, type):
    if isinstance(x, Integers) and not is_float(type):
        return Integers(x.value.astype(DTYPES[type]), x.unknown)
    if isinstance(x, Integers):
        # Float64 would round first. An odd last digit keeps what it drops from making a tie.
        whole = x.value.astype(np.int64)
        is_huge = (np.abs(whole >> 11) >= 2**42) & (whole % 2**11 != 0)
        reals = exactly(np.where(is_huge, (whole >> 11 | 1) << 11, whole), "f32")
        if x.value.dtype == bool:
            return select(x, exactly(1, "f32"), exactly(0, "f32"))
        return cast(reals, type).forget(x.unknown)
    if type == "i1":
        return compare("ne", x, exactly(0, "f32"))
    if is_float(type):
        limit = largest(type) if type.startswith("f8") else np.inf
        return Reals(*(round_to(np.clip(end, -limit, limit), type) for end in x[:2]), x.nan)

    def truncated(end):
        limits = np.iinfo(DTYPES[type])
        whole = np.nan_to_num(np.trunc(end))
        inside = np.clip(whole, limits.min, np.nextafter(float(limits.max), 0)).astype(DTYPES[type])
        return np.where(whole >= float(limits.max), limits.max, inside).astype(DTYPES[type])

    low, high = truncated(x.low), truncated(x.high)
    return Integers(low, (low != high) | (x.nan & (low != 0)))


def sum_error(length):
    """Of an f32 sum, relative to the sum of its terms' sizes."""
    return 2.0**-24 * (16 + length**0.5)


def total(x, axes):
    def summed(array):
        return array.sum(axes, keepdims=True)

    sizes = summed(np.where(x.is_finite(), x.magnitude(), 0))
    slack = sizes * sum_error(x.low.size / max(sizes.size, 1))
    low, high = summed(x.low) - slack, summed(x.high) + slack
    result = Reals(low, high, (summed(x.nan) > 0) | np.isnan(low))
    return result.forget((summed(is_wild(x)) > 0) | (sizes > largest("f32")))


def product(x, axes):
    def multiplied(array):
        return array.prod(axes, keepdims=True)

    centre = multiplied((x.low + x.high) / 2)
    spread = multiplied(x.magnitude() * (1 + 2.0**-23)) - np.abs(centre)
    # In some order, a partial product may be as large as all the large factors make it.
    peak = multiplied(np.fmax(x.magnitude(), 1))
    spread = spread + peak * LEAST_NORMAL
    result = Reals(centre - spread, centre + spread, x.nan.any(axes, keepdims=True))
    return result.forget(~(peak < largest("f32")))


def extreme(function, x, axes):
    initial = -np.inf if function is np.max else np.inf
    low, high = (function(end, axes, keepdims=True, initial=initial) for end in x[:2])
    return Reals(low, high, x.nan.any(axes, keepdims=True))


def matmul(a, b, relative):
    """`relative` is the most error, over the sum of the terms' sizes."""

    def parts(x):
        finite = x.is_finite()
        centre = np.where(finite, (x.low + x.high) / 2, 0)
        return centre, np.where(finite, (x.high - x.low) / 2, 0), np.abs(centre)

    def meets(left, right):
        return left.astype(np.float32) @ right.astype(np.float32) > 0

    def in_row_or_column(left, right):
        return left.any(-1, keepdims=True) | right.any(-2, keepdims=True)

    (a_centre, a_radius, a_size), (b_centre, b_radius, b_size) = parts(a), parts(b)
    centre, sizes = a_centre @ b_centre, (a_size + a_radius) @ (b_size + b_radius)
    # Tensor cores may flush a part of a tiny operand.
    flushed = LEAST_NORMAL * (a_size.sum(-1, keepdims=True) + b_size.sum(-2, keepdims=True))
    slack = sizes * (1 + relative) - a_size @ b_size + flushed
    slack = np.where(sizes > 0, slack + LEAST_NORMAL * a.low.shape[-1], 0)
    unknown = sizes > largest("f32") / 2
    if not (a.is_finite().all() and b.is_finite().all()):
        a_infinite, b_infinite = np.isinf(a.low), np.isinf(b.low)
        # Only the signs of finite factors matter here, and BLAS would skip the zeros.
        signs = [np.where(x.is_finite(), np.sign(x.low), x.low) for x in (a, b)]
        special = np.einsum("...ik,...kj->...ij", *signs)
        centre = np.where(np.isfinite(special), centre, special)
        unknown |= in_row_or_column(is_wild(a), is_wild(b))
        unknown |= meets(a_infinite, may_vanish(b)) | meets(may_vanish(a), b_infinite)
    nan = in_row_or_column(a.nan, b.nan) | np.isnan(centre)
    return Reals(centre - slack, centre + slack, nan).forget(unknown)


def may_vanish(x):
    return (x.low < LEAST_NORMAL) & (x.high > -LEAST_NORMAL) & (x.magnitude() > 0)
