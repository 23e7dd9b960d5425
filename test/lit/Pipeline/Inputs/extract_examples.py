"""Prints every ```mlir example of the dialects, as input for tilefuse-opt.

usage: extract_examples.py ROOT MLIR_INCLUDE_DIR

An op's example has free values. Each is defined before it, with the type that the parser says
its use needs.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

EXAMPLE = re.compile(r"```mlir\n(.*?)```", re.DOTALL)
CLASH = re.compile(r"use of value '(%\w+)' expects different type than prior uses: '(.*?)' vs")


def read_op_examples(definitions, includes):
    command = ["llvm-tblgen", "--dump-json", definitions, *(f"-I{path}" for path in includes)]
    records = json.loads(subprocess.check_output(command))
    for name in records["!instanceof"]["Op"]:
        examples = EXAMPLE.findall(records[name]["description"])
        traits = [trait["def"] for trait in records[name]["traits"]]
        # A terminator appears in its parent's example.
        if not examples and "Terminator" not in traits:
            sys.exit(f"{name} has no example")
        yield from examples


def supply_values(example):
    used = set(re.findall(r"%\w+", example))
    defined = set(re.findall(r"%\w+(?= =|:)", example))
    types = dict.fromkeys(sorted(used - defined), "none")
    while True:
        text = "".join(
            f"{value} = builtin.unrealized_conversion_cast to {type_}\n"
            for value, type_ in types.items()
        )
        text += example
        if re.search(r"plan\.(?!program)", example):
            text = f"plan.program {{\n{text}}}\n"
        if re.search(r"tile\.(queue|specialize|store_box|start_dot)", example):
            text = f"tile.kernel @example attributes {{warps = 4}} {{\n{text}}}\n"
        if "none" not in types.values():
            return text
        done = subprocess.run(
            ["tilefuse-opt"], input=text, capture_output=True, text=True, check=False
        )
        clash = CLASH.search(done.stderr)
        if not clash or types.get(clash[1]) != "none":
            sys.exit(f"{text}\n{done.stderr}")
        types[clash[1]] = clash[2]


def main():
    root, mlir_includes = map(Path, sys.argv[1:])
    examples = {}
    for definitions in sorted(root.glob("include/tilefuse/Dialect/*/IR/*Ops.td")):
        examples |= dict.fromkeys(read_op_examples(definitions, [root / "include", mlir_includes]))
    texts = [supply_values(example) for example in examples]
    print("\n// -----\n".join(texts))


if __name__ == "__main__":
    main()
