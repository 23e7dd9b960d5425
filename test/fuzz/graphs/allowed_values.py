"""Evaluates a graph on intervals, by the rules of docs/numerics.md, with no code of tilefuse."""

import integer_ops
import intervals as iv
import numpy as np
from element_types import BYTES, DTYPES, FLOAT_BYTES, FLOATS, FORMATS, is_float, largest
from graph_nodes import in_order
from intervals import Integers, exactly, maybe_rounded, rearranged, widened, with_ulps
from symbolic_sizes import value_of, values_of

# The relative errors of the math sequences for f32 results, and for narrower ones.
PRECISE_ERROR, CHEAP_ERROR = 4 * 2.0**-23, 2.0**-10
FP8_SUM_ERROR = 2.0**-11


def view(node, shape, symbols):
    """The function from the operands' arrays to the result's, or None if `node` is no view."""

    def taken(x):
        for axis, (start, step) in enumerate(zip(node["starts"], node["steps"], strict=True)):
            x = x.take(value_of(start, symbols) + step * np.arange(shape[axis]), axis)
        return x

    def windows(x):
        positions, taps = (np.arange(size) for size in shape[node["axis"] :][:2])
        return x.take(positions[:, None] * node["stride"] + taps * node["dilation"], node["axis"])

    def swapped(x):
        columns, distance = np.arange(shape[-1]), node["distance"]
        return x.take(columns + np.where(columns // distance % 2, -distance, distance), -1)

    return {
        "broadcast": lambda x: np.broadcast_to(x, shape),
        "reshape": lambda x: x.reshape(shape),
        "transpose": lambda x: x.transpose(node["order"]),
        "slice": taken,
        "window": windows,
        "swap": swapped,
        "concat": lambda *pieces: np.concatenate(pieces, node["axis"]),
    }.get(node.op)


def gather(table, indices, axis):
    length = table[0].shape[axis]
    padding = [(0, int(each == axis)) for each in range(table[0].ndim)]
    safe = np.where((indices.value >= 0) & (indices.value < length), indices.value, length)
    result = rearranged(lambda x: np.pad(x, padding).take(safe, axis), table)
    trailing = (1,) * (table[0].ndim - axis - 1)
    return result.forget(indices.unknown.reshape(indices.unknown.shape + trailing))


def float_bits(x):
    # The sign of a computed zero is not tracked.
    known = x.is_certain() & ~x.nan & (x.low != 0)
    return Integers(x.low.astype(np.float32).view(np.int32), ~known)


def returns_to_its_type(cast):
    """Casts up and back down may cancel, which leaves a value that was kept in f32 unrounded."""
    source = cast.operands[0]
    while source.op == "cast" and source.type == "f32":
        source = source.operands[0]
    return source.type == cast.type and is_float(cast.type)


def is_mask(node):
    while node.op in ("broadcast", "cast"):
        node = node.operands[0]
    return node.op == "select"


def holds_softmax_weights(operand):
    """Whether a matmul's operand may be rounded before it is normalised."""
    ops, stack, seen = set(), [operand], set()
    while stack:
        node = stack.pop()
        if node not in seen and node.op != "matmul":
            seen.add(node)
            ops.add(node.op)
            stack += node.operands
    return "exp" in ops


def sum_overflows(values, axis):
    """Attention adds up its values, with weights of up to 1, before it divides."""
    return values.magnitude().sum(axis, keepdims=True) > 2.0**127


def above_their_mask(scores, mask, type):
    """Beside a kept key, the lowest float may count as -inf. That shows if all are as low."""
    is_filled = mask.high == -largest(type)
    is_mixed = is_filled.any(-1, keepdims=True) & ~is_filled.all(-1, keepdims=True)
    return scores.forget(is_mixed & (scores.low < -largest(type) / 2).all(-1, keepdims=True))


class Oracle:
    def __init__(self, symbols, run, precision="f32"):
        self.symbols, self.run, self.precision = symbols, run, precision
        self.known = {}

    def is_narrow(self, node):
        multiplies = node.op in ("matmul", "attention", "chained_matmul")
        if multiplies and self.precision in ("f16", "bf16"):
            return True
        return node.type in ("f16", "bf16", *BYTES)

    def allowed(self, node, is_cheap=False):
        """`is_cheap`: the value is on its way to a narrow result, so cheap math may make it."""
        is_cheap = bool(node.operands) and (is_cheap or self.is_narrow(node))
        if (node, is_cheap) not in self.known:
            operands = [self.allowed(x, is_cheap) for x in node.operands]
            with np.errstate(all="ignore"):
                result = self.compute(node, operands, CHEAP_ERROR if is_cheap else PRECISE_ERROR)
            shape = values_of(node.shape, self.symbols)
            self.known[node, is_cheap] = rearranged(lambda x: np.broadcast_to(x, shape), result)
        return self.known[node, is_cheap]

    def compute(self, node, operands, math_error):
        shape, type = values_of(node.shape, self.symbols), node.type
        if function := view(node, shape, self.symbols):
            return rearranged(function, *operands) if all(shape) else exactly(np.zeros(shape), type)
        match node.op:
            case "input":
                return exactly(node["data"][self.run], type)
            case "constant":
                return exactly(node["data"], type)
            case "iota":
                return exactly(np.indices(shape, sparse=True)[node["axis"]], type)
            case "size":
                return exactly(value_of(node["formula"], self.symbols), type)
            case "gather":
                return gather(*operands, node["axis"])
            case "compare":
                return iv.compare(node["predicate"], *operands)
            case "select":
                result = iv.select(*operands)
                return (
                    above_their_mask(result, result, type) if type in FLOATS and shape else result
                )
            case "bits":
                return float_bits(*operands)
            case "cast":
                result = iv.cast(*operands, type)
                return iv.either(result, *operands) if returns_to_its_type(node) else result
        if not is_float(type):
            return self.compute_integers(node, operands)
        return maybe_rounded(self.compute_reals(node, operands, math_error), type)

    def compute_integers(self, node, operands):
        values, unknowns = zip(*operands, strict=True)
        if node.op == "reduce":
            value = integer_ops.reduce(node["combiner"], values[0], node["axes"])
            unknown = unknowns[0].any(node["axes"], keepdims=True)
        elif node.op == "matmul":
            value = values[0].astype(np.int64) @ values[1].astype(np.int64)
            unknown = unknowns[0].any(-1, keepdims=True) | unknowns[1].any(-2, keepdims=True)
        else:
            value, unknown = integer_ops.FUNCTIONS[node.op](*values), np.any(unknowns, 0)
        return Integers(np.asarray(value).astype(DTYPES[node.type]), unknown)

    def compute_reals(self, node, operands, math_error):
        if node.op == "add" and is_mask(node.operands[1]):
            total = self.add_mask(*operands)
            return above_their_mask(total, operands[1], node.type) if node.shape else total
        if node.op in iv.EXACT:
            return iv.EXACT[node.op](*operands)
        if node.op == "pow":
            # Small powers become products, each of which may round.
            return with_ulps(widened(iv.power(*operands), 4 * math_error), 3, node.type)
        if node.op in iv.APPROXIMATE:
            return widened(iv.APPROXIMATE[node.op](*operands), math_error)
        if node.op == "reduce":
            return self.reduce(node["combiner"], *operands, node["axes"])
        if node.op == "matmul":
            return self.matmul(node, *operands)
        if node.op == "softmax_statistic":
            return self.statistic(node)
        return self.weighted_sum(node, *operands)

    def add_mask(self, scores, mask):
        """A masked key may go unread, so its NaN score may become the mask's -inf."""
        total = iv.EXACT["add"](scores, mask)
        is_masked = exactly(mask.high == -np.inf, "i1")
        return iv.select(is_masked, iv.either(total, mask), total)

    def reduce(self, combiner, x, axes):
        if combiner in ("max", "min"):
            return iv.extreme(np.max if combiner == "max" else np.min, x, axes)
        return (iv.total if combiner == "sum" else iv.product)(x, axes)

    def multiply(self, a, b, type, is_tf32=False):
        depth = a.low.shape[-1]
        precision = "tf32" if is_tf32 and self.precision == "f32" else self.precision
        if type == "f32" and precision == "f32":
            return iv.matmul(a, b, iv.sum_error(depth))
        if type == "f32":
            a, b = (maybe_rounded(widened(x, 2.0**-11), "f32") for x in (a, b))
            if precision in FORMATS:
                a, b = maybe_rounded(a, precision), maybe_rounded(b, precision)
        # Tensor cores truncate after each 8 or 16 terms.
        error = FP8_SUM_ERROR if type in FLOAT_BYTES else 0
        return iv.matmul(a, b, error + 2.0**-24 * (16 + depth / 8))

    def as_weights(self, weights, type):
        """They may be rounded at another scale, and a key that weighs nothing may go unread."""
        coarse = self.precision if type == "f32" and self.precision in FORMATS else type
        return with_ulps(weights, 1, coarse)

    def matmul(self, node, a, b):
        type = node.operands[0].type
        # Dequantised operands are multiplied as bytes, and scaled afterwards.
        sources = [{x.type for x in in_order([each])} for each in node.operands]
        is_factored = type in FLOATS and all(types.intersection(BYTES) for types in sources)
        if is_factored and sources[0].intersection(FLOAT_BYTES):
            a = widened(a, FP8_SUM_ERROR)
        lhs_weighs, rhs_weighs = map(holds_softmax_weights, node.operands)
        a = self.as_weights(a, type) if lhs_weighs else a
        b = self.as_weights(b, type) if rhs_weighs else b
        result = self.multiply(a, b, type, node["tf32"])
        if is_factored and self.has_huge_values(node):
            return result.forget(np.ones(result.low.shape, bool))
        result = result.forget(sum_overflows(b, -2)) if lhs_weighs and type in FLOATS else result
        result = result.forget(sum_overflows(a, -1)) if rhs_weighs and type in FLOATS else result
        is_regrouped = lhs_weighs or rhs_weighs or is_factored
        return self.where_finite(result, a, b) if is_regrouped else result

    def has_huge_values(self, product):
        """The scales of both operands are multiplied together, which may then overflow."""
        leaves = [x for x in in_order([product]) if not x.operands and x.type in FLOATS]
        return any((self.allowed(x).magnitude() > 2.0**63).any() for x in leaves)

    def where_finite(self, result, a, b):
        """Skipping a masked key, or moving a scale, may change what an infinity or a NaN does."""
        rows, columns = ~a.is_finite().all(-1, keepdims=True), ~b.is_finite().all(-2, keepdims=True)
        return result.forget(rows | columns)

    def seen_keys(self, node, weights, fill):
        queries, keys = np.indices(weights.low.shape[-2:], sparse=True)
        seen = np.ones(weights.low.shape, bool)
        if node["first"] is not None:
            seen &= keys >= queries + value_of(node["first"], self.symbols)
        if node["last"] is not None:
            seen &= keys <= queries + value_of(node["last"], self.symbols)
        return iv.select(exactly(seen, "i1"), weights, exactly(fill, "f32"))

    def softmax_terms(self, attention):
        """The maximum of each row, and the exponentials."""
        scores = self.seen_keys(attention, self.allowed(attention.operands[0], True), -np.inf)
        top = iv.extreme(np.max, scores, -1)
        shifted = widened(iv.EXACT["sub"](scores, top), PRECISE_ERROR)
        is_cheap = self.is_narrow(attention) or attention.operands[1].type != "f32"
        return top, widened(iv.APPROXIMATE["exp"](shifted), 2.0 ** (-16 if is_cheap else -20))

    def statistic(self, node):
        top, terms = self.softmax_terms(node.operands[0])
        if node["combiner"] == "max":
            return top
        is_masked = iv.compare("eq", top, exactly(-np.inf, "f32"))
        return iv.select(is_masked, exactly(0, "f32"), iv.total(terms, -1))

    def weighted_sum(self, node, weights, values, *factors):
        type, zero = node.operands[1].type, exactly(0, "f32")
        if node.op == "chained_matmul":
            weights = self.seen_keys(node, weights, 0)
            return self.where_finite(self.multiply(weights, values, type), weights, values)
        top, terms = self.softmax_terms(node)
        weights = widened(iv.divide(terms, iv.total(terms, -1)), PRECISE_ERROR)
        for factor in factors:
            weights = iv.multiply(weights, factor)
        weights = self.as_weights(weights, type)
        result = self.where_finite(self.multiply(weights, values, type), weights, values)
        is_masked = iv.compare("eq", top, exactly(-np.inf, "f32"))
        result = iv.select(is_masked, zero if node["zero"] else exactly(np.nan, "f32"), result)
        return result.forget(~values.is_finite().all(-2, keepdims=True) | sum_overflows(values, -2))
