"""A graph with its inputs and the way to compile it: all that a trial needs."""

from dataclasses import dataclass, field

import numpy as np
from element_types import is_float
from graph_nodes import in_order
from symbolic_sizes import names_in


@dataclass(frozen=True)
class Program:
    outputs: tuple
    # The symbols' values in each run.
    runs: tuple = ({},)
    # Inputs that nothing need read. They may bind symbols.
    spare_inputs: tuple = ()
    requires: tuple = ()
    # Pairs of an output and the input whose memory it takes over.
    aliases: tuple = ()
    target: str = "sm_80"
    # From a flag of the tool to its value, or to None.
    flags: dict = field(default_factory=dict)
    # The simulator's environment variables.
    settings: dict = field(default_factory=dict)

    @property
    def nodes(self):
        return in_order([*self.outputs, *self.spare_inputs])

    @property
    def inputs(self):
        return [node for node in self.nodes if node.op == "input"]

    def command_flags(self):
        words = ["--target", self.target]
        for flag, value in self.flags.items():
            words += [flag] if value is None else [flag, str(value)]
        for output, source in self.aliases:
            words += ["--alias", f"y{self.outputs.index(output)}=x{self.inputs.index(source)}"]
        return words

    def text(self):
        inputs = self.inputs
        ops = [node for node in self.nodes if node.op != "input"]
        names = {node: f"%x{index}" for index, node in enumerate(inputs)}
        names |= {node: f"%{index}" for index, node in enumerate(ops)}
        arguments = [
            f'{names[x]}: {type_text(x)} {{graph.name = "{names[x][1:]}"}}' for x in inputs
        ]
        results = [f'{type_text(y)} {{graph.name = "y{i}"}}' for i, y in enumerate(self.outputs)]
        bound = names_in(*(size for x in inputs for size in x.shape))
        conditions = [f"{a} le {b}" for a, b in self.requires if names_in(a, b) <= bound]
        requires = f"attributes {{graph.requires = #graph.conditions<{joined(conditions)}>}} "
        return "\n".join(
            [
                f"func.func @main({joined(arguments)})",
                f"    -> ({joined(results)}) {requires if conditions else ''}{{",
                *(f"  {names[node]} = graph.{node.op} {op_text(node, names)}" for node in ops),
                f"  return {joined(names[y] for y in self.outputs)}"
                f" : {joined(map(type_text, self.outputs))}",
                "}\n",
            ]
        )


def joined(parts):
    return ", ".join(map(str, parts))


def type_text(node):
    sizes = "".join(f"{size}x" if isinstance(size, int) else "?x" for size in node.shape)
    symbolic = [size for size in node.shape if not isinstance(size, int)]
    return f"tensor<{sizes}{node.type}{f', #graph.dims<{joined(symbolic)}>' if symbolic else ''}>"


def constant_text(data, type):
    if data.size == 0:
        return ""
    if type == "i1":
        return str(data.tolist()).lower()
    if data.ndim or (is_float(type) and not np.isfinite(np.float64(data))):
        return f'"0x{data.tobytes().hex()}"'
    return f"{float(data):.9e}" if is_float(type) else str(data)


def key_bounds_text(node):
    axes = joined(f"d{axis}: {size}" for axis, size in enumerate(node.shape[:-1]))
    ends = [(end, node[end]) for end in ("first", "last") if node[end] is not None]
    text = "".join(f" {end} <({axes}) -> d{node.rank - 2} + ({offset})>" for end, offset in ends)
    return text + (f" zero {node['zero']}" if node["zero"] else "")


def op_text(node, names):
    operands = [names[x] for x in node.operands]
    types = [type_text(x) for x in node.operands]
    listed, result = joined(operands), type_text(node)
    changes = f": {joined(types)} -> {result}"
    match node.op:
        case "constant":
            return f"dense<{constant_text(node['data'], node.type)}> : {result}"
        case "iota":
            return f"{node['axis']} : {result}"
        case "size":
            return f"<{node['formula']}> : {result}"
        case "broadcast" | "reshape" | "cast" | "bits":
            return f"{listed} {changes}"
        case "transpose":
            return f"{listed} [{joined(node['order'])}] {changes}"
        case "slice":
            return (
                f"{listed} from <{joined(node['starts'])}> by [{joined(node['steps'])}] {changes}"
            )
        case "window":
            steps = f"stride {node['stride']} dilation {node['dilation']}"
            return f"{listed} along {node['axis']} {steps} {changes}"
        case "swap":
            return f"{listed} by {node['distance']} {changes}"
        case "concat":
            return f"{listed} along {node['axis']} {changes}"
        case "gather":
            return f"{operands[0]}[{operands[1]}] along {node['axis']} {changes}"
        case "compare":
            return f"{node['predicate']}, {listed} : {types[0]}"
        case "reduce":
            return f"{node['combiner']} {listed} [{joined(node['axes'])}] {changes}"
        case "softmax_statistic":
            return f"{node['combiner']} {listed} {changes}"
        case "matmul":
            return f"{'tf32 ' if node['tf32'] else ''}{listed} {changes}"
        case "attention" | "chained_matmul":
            factors = f" times {operands[2]} of {types[2]}" if operands[2:] else ""
            options = key_bounds_text(node) + factors
            return f"{joined(operands[:2])}{options} : {joined(types[:2])} -> {result}"
    return f"{listed} : {result}"
