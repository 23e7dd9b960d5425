"""Makes a failing program smaller, one edit at a time, for as long as it fails the same way."""

from dataclasses import replace

import graph_nodes as ops
import numpy as np
from allowed_values import Oracle
from element_types import DTYPES, is_float
from graph_nodes import in_order
from random_programs import with_bound_symbols
from symbolic_sizes import suits_an_input


def tidied(program, original):
    """Drops the aliases that lost an end, and keeps an input for each symbol."""
    program = with_bound_symbols(program, original.inputs * 2)
    inputs = program.inputs
    aliases = [(y, x) for y, x in program.aliases if y in program.outputs and x in inputs]
    return replace(program, aliases=tuple(aliases))


def rewritten(program, edit):
    """Rebuilds the graph with `edit(old node, that node on the new operands)` for each node."""
    new = {}
    for node in program.nodes:
        operands = tuple(new[x] for x in node.operands)
        new[node] = edit(
            node, node if operands == node.operands else replace(node, operands=operands)
        )
    return replace(
        program,
        outputs=tuple(new[y] for y in program.outputs),
        spare_inputs=tuple(new[x] for x in program.spare_inputs),
        aliases=tuple((new[y], new[x]) for y, x in program.aliases),
    )


def substituted(program, old, new):
    return tidied(rewritten(program, lambda node, same: new if node is old else same), program)


def as_input(node, oracles):
    """An input that holds about what `node` does."""
    data = [oracle.allowed(node)[0] for oracle in oracles]
    with np.errstate(all="ignore"):
        return ops.given(node.type, node.shape, data)


def with_fewer_runs(program):
    for run, symbols in enumerate(program.runs if len(program.runs) > 1 else ()):

        def edit(node, same, run=run):
            is_input = node.op == "input"
            return ops.given(node.type, node.shape, [node["data"][run]]) if is_input else same

        yield replace(rewritten(program, edit), runs=(symbols,))


def with_fewer_options(program):
    for flag, value in program.flags.items():
        yield replace(program, flags={k: v for k, v in program.flags.items() if k != flag})
        if len(parts := str(value).split(",")) > 1:
            for part in parts:
                rest = ",".join(each for each in parts if each != part)
                yield replace(program, flags=program.flags | {flag: rest})
    for name, plain in {"aliases": (), "requires": (), "settings": {}, "target": "sm_80"}.items():
        if getattr(program, name) != plain:
            yield replace(program, **{name: plain})


def with_fewer_outputs(program):
    outputs = program.outputs
    if len(outputs) > 1:
        for index in range(len(outputs)):
            yield tidied(replace(program, outputs=outputs[index : index + 1]), program)
        for index in range(len(outputs)):
            yield tidied(replace(program, outputs=ops.replaced(outputs, index)), program)
    for index, output in enumerate(outputs):
        for earlier in in_order([output])[:-1]:
            if earlier.operands and earlier.op != "broadcast":
                cut = ops.replaced(outputs, index, earlier)
                yield tidied(replace(program, outputs=cut), program)


def with_fewer_ops(program):
    precision = program.flags.get("--precision", "f32")
    oracles = [Oracle(symbols, run, precision) for run, symbols in enumerate(program.runs)]
    for node in reversed(program.nodes):
        if node.op != "input" and node.rank and all(map(suits_an_input, node.shape)):
            yield substituted(program, node, as_input(node, oracles))
        for operand in node.operands:
            if (operand.type, operand.shape) == (node.type, node.shape):
                yield substituted(program, node, operand)


def with_plainer_data(program):
    for x in program.inputs:
        if is_float(x.type):
            data = [each.astype(np.float64) for each in x["data"]]
            plain = [np.where(np.abs(each) < 50, each, 1).astype(DTYPES[x.type]) for each in data]
            if not all(map(np.array_equal, plain, x["data"])):
                yield substituted(program, x, ops.given(x.type, x.shape, plain))


EDITS = [with_fewer_runs, with_fewer_outputs, with_fewer_options, with_fewer_ops, with_plainer_data]


def shrink(program, still_fails, most_trials=400):
    trials, is_smaller = 0, True
    while is_smaller:
        is_smaller = False
        for edit in EDITS:
            # Edits that were refused once are not tried again until the next round.
            refused = 0
            while trials < most_trials:
                candidate = next((c for i, c in enumerate(edit(program)) if i == refused), None)
                if candidate is None:
                    break
                trials += 1
                if still_fails(candidate):
                    program, is_smaller = candidate, True
                else:
                    refused += 1
    return program
