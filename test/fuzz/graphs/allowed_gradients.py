"""The intervals of what `--grad` gives, by a reverse sweep of its own.

A compiler may spell a derivative in another way, whose errors are not ours but are about as large.
So the intervals are stretched at the end.
"""

import math

import intervals as iv
import numpy as np
from allowed_values import CHEAP_ERROR, PRECISE_ERROR, gather, view
from element_types import FLOATS, is_float, largest, round_to
from graph_nodes import in_order
from intervals import Reals, divide, exactly, multiply, rearranged, widened, with_ulps
from symbolic_sizes import values_of

STRETCH = 3
ZERO, ONE = exactly(0, "f32"), exactly(1, "f32")
add, subtract, negate = iv.EXACT["add"], iv.EXACT["sub"], iv.EXACT["neg"]


def incoming_gradient(index, output, symbols):
    numbers = np.random.default_rng(index).normal(size=values_of(output.shape, symbols))
    return round_to(np.asarray(numbers), output.type)


def times(factor, x):
    return multiply(exactly(factor, "f32"), x)


def square(x):
    return multiply(iv.absolute(x), iv.absolute(x))


def step(a, b):
    """1 where a exceeds b, and 0 where b exceeds a. A tie may be shared in any way."""
    low, high = np.where(a.low > b.high, 1.0, 0.0), np.where(a.high < b.low, 0.0, 1.0)
    return Reals(low, high, a.nan | b.nan)


def slopes(op, y, a, b=None):
    """Of the result `y` by each operand."""
    function = iv.APPROXIMATE
    return {
        "neg": lambda: [negate(ONE)],
        "abs": lambda: [subtract(step(a, ZERO), step(ZERO, a))],
        "sqrt": lambda: [divide(ONE, times(2, y))],
        "exp": lambda: [y],
        "expm1": lambda: [add(y, ONE)],
        "log": lambda: [divide(ONE, a)],
        "log1p": lambda: [divide(ONE, add(ONE, a))],
        "sin": lambda: [function["cos"](a)],
        "cos": lambda: [negate(function["sin"](a))],
        "atan": lambda: [divide(ONE, add(ONE, square(a)))],
        "tanh": lambda: [subtract(ONE, square(y))],
        "erf": lambda: [times(2 / math.sqrt(math.pi), function["exp"](negate(square(a))))],
        "sigmoid": lambda: [multiply(y, subtract(ONE, y))],
        "cast": lambda: [ONE],
        "add": lambda: [ONE, ONE],
        "sub": lambda: [ONE, negate(ONE)],
        "mul": lambda: [b, a],
        "div": lambda: [divide(ONE, b), negate(divide(y, b))],
        "rem": lambda: [ONE, negate(iv.at_corners(np.trunc, widened(divide(a, b), CHEAP_ERROR)))],
        "pow": lambda: [multiply(b, divide(y, a)), multiply(y, function["log"](a))],
        "max": lambda: [step(a, b), step(b, a)],
        "min": lambda: [step(b, a), step(a, b)],
    }[op]()


def summed_into(shapes, sources, gradient):
    """Adds each element of `gradient` to the element, of tensors laid end to end, that it names."""
    ends = np.cumsum([math.prod(shape) for shape in shapes])

    def sums(terms):
        return np.bincount(sources.ravel(), np.ravel(terms), ends[-1] + 1)[: ends[-1]]

    slack = sums(gradient.magnitude()) * iv.sum_error(sums(np.ones(sources.shape)))
    whole = Reals(sums(gradient.low) - slack, sums(gradient.high) + slack, sums(gradient.nan) > 0)
    parts = [np.split(each, ends[:-1]) for each in whole]
    return [Reals(*(each[i].reshape(shape) for each in parts)) for i, shape in enumerate(shapes)]


def numbered(shapes):
    starts = np.cumsum([0, *map(math.prod, shapes)])
    return [
        start + np.arange(math.prod(shape)).reshape(shape)
        for start, shape in zip(starts, shapes, strict=False)
    ]


class Sweep:
    def __init__(self, program, oracle):
        self.program, self.oracle = program, oracle
        types = {node.type for node in program.nodes} | {oracle.precision}
        self.float_types = [type for type in FLOATS if type in types or type == "f32"]
        self.is_cheap = any(map(oracle.is_narrow, program.nodes))

    def value(self, node):
        return self.oracle.allowed(node, self.is_cheap)

    def rounded(self, gradient):
        """Matmuls take a rounded copy, which a sum may then use too."""
        for type in self.float_types:
            gradient = iv.maybe_rounded(with_ulps(gradient, 0.5, type), type)
        return gradient

    def through_view(self, node, function, gradient):
        shapes = [values_of(x.shape, self.oracle.symbols) for x in node.operands]
        sources = (
            function(*numbered(shapes)) if gradient.low.size else np.zeros(gradient.low.shape, int)
        )
        return summed_into(
            shapes, sources, self.rounded(gradient) if node.op == "broadcast" else gradient
        )

    def through_gather(self, node, gradient, table, indices):
        shape = table.low.shape
        # An index out of range gives zero, which then names a spare element.
        picked = gather(exactly(numbered([shape])[0] + 1, "i64"), indices, node["axis"])
        sources = (picked.value - 1) % (math.prod(shape) + 1)
        (result,) = summed_into([shape], sources, self.rounded(gradient))
        # It is a product with ones and zeros, so what is not finite spreads.
        is_unknown = picked.unknown.any() or not gradient.is_finite().all()
        return [result.forget(np.broadcast_to(is_unknown, shape)), None]

    def through_reduction(self, node, gradient, x):
        y, combiner = self.value(node), node["combiner"]
        if combiner == "sum":
            return gradient
        if combiner == "product":
            return multiply(gradient, divide(y, x))
        may_win = (x.high >= y.low) & (x.low <= y.high)
        must_win = may_win & (may_win.sum(node["axes"], keepdims=True) == 1)
        share = Reals(must_win * 1.0, may_win * 1.0, y.nan | x.nan)
        return widened(multiply(gradient, share), PRECISE_ERROR)

    def through_matmul(self, node, gradient, a, b):
        def product(left, right):
            type = node.operands[0].type
            left, right = (self.rounded(x) for x in (left, right))
            return self.rounded(self.oracle.multiply(left, right, type, node["tf32"]))

        a, b = (rearranged(lambda x: x.swapaxes(-1, -2), x) for x in (a, b))
        return [product(gradient, b), product(a, gradient)]

    def through(self, node, gradient):
        """The gradient of each operand, or None."""
        operands = [self.value(x) for x in node.operands]
        if function := view(node, gradient.low.shape, self.oracle.symbols):
            return self.through_view(node, function, gradient)
        match node.op:
            case "floor" | "ceil" | "round":
                return [None]
            case "gather":
                return self.through_gather(node, gradient, *operands)
            case "reduce":
                return [self.through_reduction(node, gradient, *operands)]
            case "matmul":
                return self.through_matmul(node, gradient, *operands)
            case "select":
                branches = (gradient, ZERO), (ZERO, gradient)
                return [None, *(iv.select(operands[0], *pair) for pair in branches)]
        error = CHEAP_ERROR if self.is_cheap and node.op in iv.APPROXIMATE else PRECISE_ERROR
        each = slopes(node.op, self.value(node), *operands)
        return [widened(multiply(gradient, slope), error) for slope in each]

    def accumulate(self, gradients, node, gradient):
        shape = values_of(node.shape, self.oracle.symbols)
        gradient = rearranged(lambda x: np.broadcast_to(x, shape), gradient)
        # Where a value is not finite, docs/training.md has rules that plain calculus lacks.
        overflows = gradient.magnitude() > largest("f32")
        gradient = gradient.forget(~gradient.is_finite() | gradient.nan | overflows)
        if node in gradients:
            gradient = add(*(widened(each, 2.0**-23) for each in (gradients[node], gradient)))
        gradients[node] = gradient

    def run(self):
        gradients = {}
        for index, output in enumerate(self.program.outputs):
            if output.type in FLOATS:
                incoming = incoming_gradient(index, output, self.oracle.symbols)
                self.accumulate(gradients, output, exactly(incoming, "f32"))
        for node in reversed(in_order(self.program.outputs)):
            if node in gradients and any(is_float(x.type) for x in node.operands):
                for x, gradient in zip(
                    node.operands, self.through(node, gradients[node]), strict=True
                ):
                    if gradient and is_float(x.type):
                        self.accumulate(gradients, x, gradient)
        return gradients


def allowed_gradients(program, oracle):
    """For each input that has a gradient."""
    allowed = {}
    with np.errstate(all="ignore"):
        gradients = Sweep(program, oracle).run()
        for x in program.inputs:
            if x.type in FLOATS:
                zeros = exactly(np.zeros(values_of(x.shape, oracle.symbols)), "f32")
                found = gradients.get(x, zeros).forget(~gradients.get(x, zeros).is_finite())
                margin = (found.high - found.low) * (STRETCH - 1) / 2
                stretched = Reals(found.low - margin, found.high + margin, found.nan)
                allowed[x] = iv.maybe_rounded(stretched, x.type)
    return allowed
