"""Measure how a compile's time and memory grow with the graph."""

import argparse
import itertools
import os
import random
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from reports import TIMED, abridge, format_page

ROOT = Path(__file__).resolve().parent.parent
sys.path.append(str(ROOT / "bench/models"))

from timed_run import Usage, measure  # noqa: E402

TOOL = Path(os.environ.get("TILEFUSE_BUILD_DIR", ROOT / "build")) / "bin/tilefuse"
SQUARE, COLUMN = "tensor<64x64xf16>", "tensor<64x1xf16>"
# A graph n times as large may take n times as much, times this.
SLACK = 2


class Graph:
    """Writes graph text, in which each value is a square matrix unless its op says otherwise."""

    def __init__(self) -> None:
        self.inputs: list[str] = []
        self.ops: list[str] = []

    def input(self) -> str:
        self.inputs.append(f"%in{len(self.inputs)}")
        return self.inputs[-1]

    def add(self, text: str) -> str:
        name = f"%{len(self.ops)}"
        self.ops.append(f"  {name} = graph.{text}\n")
        return name

    def apply(self, op: str, *operands: str) -> str:
        return self.add(f"{op} {', '.join(operands)} : {SQUARE}")

    def matmul(self, a: str, b: str) -> str:
        return self.add(f"matmul {a}, {b} : {SQUARE}, {SQUARE} -> {SQUARE}")

    def transpose(self, x: str) -> str:
        return self.add(f"transpose {x} [1, 0] : {SQUARE} -> {SQUARE}")

    def reverse(self, x: str) -> str:
        return self.add(f"slice {x} from <0, 63> by [1, -1] : {SQUARE} -> {SQUARE}")

    def reduce_rows(self, combiner: str, x: str) -> str:
        column = self.add(f"reduce {combiner} {x} [1] : {SQUARE} -> {COLUMN}")
        return self.add(f"broadcast {column} : {COLUMN} -> {SQUARE}")

    def finish(self, result: str, result_type: str = SQUARE) -> str:
        inputs = ", ".join(f"{name}: {SQUARE}" for name in self.inputs)
        body = f"{''.join(self.ops)}  return {result} : {result_type}\n"
        return f"func.func @main({inputs}) -> {result_type} {{\n{body}}}\n"


def write_layers(ops: int) -> str:
    """Each layer is a norm, attention and a feed-forward block, with weights of its own."""
    g = Graph()
    x = g.input()
    while len(g.ops) < ops:
        norm = g.apply("div", x, g.apply("sqrt", g.reduce_rows("sum", g.apply("mul", x, x))))
        q, k, v = (g.matmul(norm, g.input()) for _ in range(3))
        scores = g.matmul(q, g.transpose(k))
        weights = g.apply("exp", g.apply("sub", scores, g.reduce_rows("max", scores)))
        x = g.apply("add", x, g.matmul(g.apply("div", weights, g.reduce_rows("sum", weights)), v))
        x = g.apply("add", x, g.matmul(g.apply("tanh", g.matmul(x, g.input())), g.input()))
    return g.finish(x)


def write_chain(ops: int) -> str:
    g = Graph()
    x, other = g.input(), g.input()
    for op in itertools.islice(itertools.cycle(["add", "mul", "max", "sub"]), ops // 2):
        x = g.apply("abs", g.apply(op, x, other))
    return g.finish(x)


def write_mix(ops: int) -> str:
    """Each op takes the latest value, so none is dead, and perhaps one of the last 16."""
    g, draw = Graph(), random.Random(0)
    values = [g.input() for _ in range(4)]
    kinds: list[tuple[Callable[[str, str], str], int]] = [
        (lambda x, y: g.apply(draw.choice(["add", "sub", "mul", "max"]), x, y), 50),
        (lambda x, _: g.apply(draw.choice(["abs", "neg", "tanh", "sigmoid"]), x), 30),
        (lambda x, _: g.transpose(x), 8),
        (lambda x, _: g.reverse(x), 4),
        (lambda x, _: g.apply("sub", x, g.reduce_rows("max", x)), 4),
        (g.matmul, 4),
    ]
    makers, shares = zip(*kinds, strict=True)
    while len(g.ops) < ops:
        (make,) = draw.choices(makers, shares)
        values.append(make(values[-1], draw.choice(values[-16:-1])))
    return g.finish(values[-1])


def write_concat(inputs: int) -> str:
    g = Graph()
    pieces, types = ", ".join(g.input() for _ in range(inputs)), ", ".join([SQUARE] * inputs)
    joined = f"tensor<64x{64 * inputs}xf16>"
    return g.finish(g.add(f"concat {pieces} along 1 : {types} -> {joined}"), joined)


def reuse(split: Callable[[Graph, str], tuple[str, str]]) -> Callable[[int], str]:
    """x = f(x) + g(x): a pass that follows each path to the input takes 2^depth steps."""

    def write(depth: int) -> str:
        g = Graph()
        x = g.input()
        for _ in range(depth):
            x = g.apply("add", *split(g, x))
        return g.finish(x)

    return write


def in_f32(write: Callable[[int], str]) -> Callable[[int], str]:
    """Its functions expand to more instructions, some of them on integers."""
    return lambda size: write(size).replace("xf16>", "xf32>")


def write_ragged_concat(inputs: int) -> str:
    def describe_rows(rows: str) -> str:
        return f"tensor<?x64xf16, #graph.dims<{rows}>>"

    lengths = [f"n{number}" for number in range(inputs)]
    pieces = {f"%in{number}": describe_rows(rows) for number, rows in enumerate(lengths)}
    declared = ", ".join(f"{name}: {kind}" for name, kind in pieces.items())
    joined = describe_rows(" + ".join(lengths))
    concat = f"graph.concat {', '.join(pieces)} along 0 : {', '.join(pieces.values())} -> {joined}"
    return f"func.func @main({declared}) -> {joined} {{\n%0 = {concat}\nreturn %0 : {joined}\n}}\n"


write_reuse = reuse(lambda g, x: (g.apply("tanh", x), g.apply("sigmoid", x)))


class Family(NamedTuple):
    title: str
    write: Callable[[int], str]
    sizes: tuple[int, ...]


OPS, DEPTHS = (2_000, 20_000), (4, 20, 40)
FAMILIES = {
    "layers": Family("Repeated layers, in ops", write_layers, OPS),
    "chain": Family("One elementwise chain, in ops", write_chain, OPS),
    "mix": Family("A random mix, in ops", write_mix, OPS),
    "concat": Family("A concat, in inputs", write_concat, (60, 600)),
    "concat-ragged": Family("The same, each of its own length", write_ragged_concat, (60, 600)),
    "reuse": Family("Reused values, in depth", write_reuse, DEPTHS),
    "reuse-f32": Family("The same in f32", in_f32(write_reuse), DEPTHS),
    "reuse-views": Family(
        "The same through views",
        reuse(lambda g, x: (g.transpose(x), g.apply("tanh", g.reverse(x)))),
        DEPTHS,
    ),
    "reuse-matmuls": Family(
        "The same through matmuls",
        reuse(lambda g, x: (g.matmul(x, g.input()), g.matmul(g.input(), x))),
        DEPTHS,
    ),
}


def measure_compile(text: str, target: str, timeout: int) -> Usage:
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "graph.mlir"
        model.write_text(text)
        flags = ["--target", target, "--no-cache", "--tuning=off", "--quiet"]
        limit = ["timeout", "--verbose", str(timeout)]
        return measure(*limit, TOOL, "compile", model, *flags, "-o", f"{model}.tfx")[0]


def describe(family: Family, usages: list[Usage]) -> tuple[list[str], bool]:
    """A row of the table, and whether the last step in size was near-linear."""
    size = family.sizes[-1] / family.sizes[-2]
    time = usages[-1].cpu_seconds / usages[-2].cpu_seconds
    memory = usages[-1].peak_bytes / usages[-2].peak_bytes
    row = [
        family.title,
        " / ".join(f"{count:,}" for count in family.sizes),
        " / ".join(f"{usage.cpu_seconds:.2f}" for usage in usages),
        " / ".join(f"{usage.peak_bytes / 1e6:.0f}" for usage in usages),
        f"{size:.0f}, {time:.1f}, {memory:.1f}",
    ]
    return row, max(time, memory) <= SLACK * size


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", help=f"any of {', '.join(FAMILIES)}")
    parser.add_argument("--target", default="sm_80")
    parser.add_argument("--timeout", type=int, default=300, help="seconds for one compile")
    options = parser.parse_args()
    if unknown := sorted(set(options.families) - set(FAMILIES)):
        parser.error(f"there is no family {unknown[0]!r}; choose from {', '.join(FAMILIES)}")

    rows, misses = [], []
    for name in options.families or FAMILIES:
        family = FAMILIES[name]
        print(f"compiling {name}", file=sys.stderr)
        try:
            texts = map(family.write, family.sizes)
            usages = [measure_compile(text, options.target, options.timeout) for text in texts]
        except RuntimeError as error:
            misses.append(f"`{name}`: {abridge(str(error))}")
            continue
        row, is_near_linear = describe(family, usages)
        rows.append(row)
        if not is_near_linear:
            misses.append(f"`{name}` grows over {SLACK} times as fast as its size")

    preface = f"Each figure is of one `tilefuse compile` for `{options.target}`, {TIMED}."
    header = ["Graph", "Size", "CPU seconds", "Peak MB", "Last step's growth: size, time, memory"]
    print(format_page(preface, header, rows, misses), end="")
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
