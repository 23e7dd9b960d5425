"""Grows a random graph, and draws the target, flags and schedule to compile it with."""

import math
from dataclasses import replace

import numpy as np
from element_types import DTYPES, FLOATS
from graph_nodes import in_order
from graph_program import Program
from random_motifs import MOTIFS
from random_primitives import PRIMITIVES
from random_tensors import Source, Unsuitable, require
from symbolic_sizes import names_in, symbol

STEPS = PRIMITIVES | MOTIFS
TARGETS = ["sm_80", "sm_80", "sm_86", "sm_89", "sm_90a", "sm_90a", "sm_90a"]
PRODUCTS = ("matmul", "attention", "chained_matmul")


class Grower(Source):
    def __init__(self, seed):
        super().__init__(seed)
        # Values that steps ask to have as outputs, and those of them that extend an input.
        self.wanted, self.caches = [], []

    def count(self, shape):
        return math.prod(max(self.most(size), 1) for size in shape)

    def is_worth_keeping(self, x):
        """Small enough, and with results that are neither all special nor hard to judge."""
        for node in in_order([x]):
            limit = 40 if node.op == "broadcast" else 4
            require(self.count(node.shape) <= limit * self.most_elements)
        allowed = self.oracle.allowed(x)
        is_telling = allowed.is_telling()
        if hasattr(allowed, "low"):
            is_telling = is_telling & (allowed.magnitude() < 1e4)
        return not is_telling.size or is_telling.mean() > 0.7 or self.chance(0.05)

    def step(self, x):
        """Gives None, and forgets the attempt, if the step that it draws does not suit `x`."""
        lists = (self.pool, self.wanted, self.caches)
        lengths = [len(each) for each in lists]
        try:
            (step,) = self.rng.choices(list(STEPS), list(STEPS.values()))
            result = step(self, x)
            require(all(map(self.is_worth_keeping, [*self.wanted[lengths[1] :], result])))
        except Unsuitable:
            for each, length in zip(lists, lengths, strict=True):
                del each[length:]
            return None
        self.pool.append(result)
        return result

    def grow(self):
        type = self.float if self.chance(0.8) else self.pick(*DTYPES)
        latest = self.input(type, self.shape())
        self.pool.append(latest)
        steps_left = self.pick(1, 2, 3, 3, 4, 4, 5, 6, 8, 12)
        if self.most_elements <= 3000:
            steps_left *= self.pick(1, 2, 3)
        for _ in range(10 * steps_left):
            start = latest if self.chance(0.8) else self.pick(*self.pool)
            if result := self.step(start):
                if start is not latest and self.chance(0.7):
                    self.wanted.append(latest)
                latest, steps_left = result, steps_left - 1
            if not steps_left:
                break
        extra = [self.pick(*self.pool) for _ in range(self.pick(0, 0, 0, 1, 1, 2))]
        extra = [x for x in extra if self.count(x.shape) <= 4 * self.most_elements]
        outputs = [latest, *self.wanted, *extra]
        return tuple(self.rng.sample(outputs, len(outputs)))


def symbols_of(node):
    sizes = [*node.shape, *node.attributes.get("starts", ())]
    sizes += [node.attributes.get(name) or 0 for name in ("formula", "first", "last")]
    return names_in(*sizes)


def with_bound_symbols(program, candidates):
    """Adds as few of `candidates` as give every symbol an input."""
    program = replace(program, spare_inputs=())
    for x in candidates:
        used = set().union(*map(symbols_of, program.nodes))
        if symbols_of(x) & used - set().union(*map(symbols_of, program.inputs)):
            program = replace(program, spare_inputs=(*program.spare_inputs, x))
    return program


def random_schedule(s, target):
    if target == "sm_90a" and s.chance(0.7):
        rows = s.pick(64, 128, 128, 256)
        tile = (rows, s.pick(16, 32, 48, 64, 96, 128, 256), s.pick(16, 32, 64, 64, 128))
        warps = (4 if rows == 64 else s.pick(4, 8, 8), 1)
        parts = {"copy": "tma", "cluster": s.pick(1, 1, 2), "stages": s.pick(2, 3, 4)}
    else:
        warps = s.pick((1, 1), (1, 2), (2, 1), (2, 2), (4, 1), (1, 4), (2, 4), (4, 2), (8, 1))
        rows, columns = warps[0] * 16 * s.pick(1, 1, 2, 3, 4), warps[1] * 8 * s.pick(1, 2, 4, 5, 8)
        tile = (rows, columns, s.pick(16, 32, 32, 48, 64, 64, 128))
        parts = {"copy": "async", "stages": s.pick(1, 2, 3, 4, 5)}
    parts |= {"split": s.pick(1, 1, 2, 3, 5), "group": s.pick(1, 2, 3, 8)}
    parts |= {"tile": "x".join(map(str, tile)), "warps": "x".join(map(str, warps))}
    share = s.pick(1, 0.8, 0.4)
    return ",".join(f"{name}={value}" for name, value in parts.items() if s.chance(share))


def random_aliases(s, program):
    inputs = program.inputs
    pairs = [pair for pair in s.caches if s.chance(0.8)]
    if s.chance(0.2):
        pairs += [
            (y, x)
            for y in program.outputs
            for x in inputs
            if (y.type, y.shape) == (x.type, x.shape)
        ]
    chosen = {}
    for output, source in pairs:
        if source in inputs and source not in chosen.values():
            chosen.setdefault(output, source)
    return tuple(chosen.items())


def is_differentiable(program):
    """Forms that only the compiler makes are left out."""
    ends = (program.inputs, program.outputs)
    has_floats = all(any(x.type in FLOATS for x in each) for each in ends)
    return has_floats and not any(node.op in PRODUCTS[1:] for node in program.nodes)


def random_flags(s, program):
    nodes, flags = program.nodes, {}
    products = [node for node in nodes if node.op in PRODUCTS]
    if products and s.chance(0.6) and (schedule := random_schedule(s, program.target)):
        flags["--schedule"] = schedule
    if any(node.operands[1].type == "f32" for node in products) and s.chance(0.3):
        flags["--precision"] = s.pick("tf32", "f16", "bf16")
    if is_differentiable(program) and s.chance(0.25):
        flags["--grad"] = None
    if s.chance(0.05):
        flags["--no-fusion"] = None
    if not s.is_symbolic and s.chance(0.1):
        flags["--memory-budget"] = s.most_elements * s.pick(1, 2, 4, 8)
    grown = [
        s.most(after)
        for output, source in program.aliases
        for after, before in zip(output.shape, source.shape, strict=True)
        if after != before
    ]
    if grown:
        flags["--capacity"] = max(*grown, 1) + s.pick(0, 1, 8)
    bound = sorted(set().union(*map(symbols_of, program.inputs)))
    if same := [name for name in bound if s.least(symbol(name)) == s.most(symbol(name))]:
        flags["--dim"] = f"{same[0]}={s.runs[0][same[0]]}"
    return flags


def random_program(seed):
    """Also gives the oracle of the first run, which knows most of its values by now."""
    s = Grower(seed)
    with np.errstate(all="ignore"):
        program = Program(s.grow(), s.runs, target=s.pick(*TARGETS))
    program = with_bound_symbols(program, s.binders)
    requires = [(symbol(name), s.most(symbol(name)) + s.pick(0, 1, 1000)) for name in s.runs[0]]
    requires += [(s.least(symbol(name)), symbol(name)) for name in s.runs[0]]
    settings = {"TILEFUSE_SIM_SEED": str(s.rng.randrange(100))}
    if s.chance(0.4):
        # Persistent blocks then take several tiles each.
        settings["TILEFUSE_SIM_MULTIPROCESSORS"] = s.pick("2", "4")
    program = replace(
        program,
        requires=tuple(each for each in requires if s.chance(0.15)),
        aliases=random_aliases(s, program),
        settings=settings,
    )
    return replace(program, flags=random_flags(s, program)), s.oracle
