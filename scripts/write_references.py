"""Write the op and pass references in docs/reference from the TableGen files."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
INCLUDE = ROOT / "include/tilefuse"
COMMAND = "./dev python scripts/write_references.py"

# These constraints' own summaries are worded for error messages.
SHORT_SUMMARIES = {
    "Graph_Tensor": "any type",
    "Graph_FactorTensor": "numbers, 8-bit ones too",
    "Tile_Tile": "a tile",
    "Tile_BufferType": "a buffer",
    "Tile_SharedType": "a ring",
    "Tile_QueueType": "a queue",
    "I1": "`i1`",
    "I32": "`i32`",
}

Record = dict[str, Any]


def find_llvm() -> Path:
    """The prefix of the LLVM that the build uses, or else of the one on the PATH."""
    cache = Path(os.environ.get("TILEFUSE_BUILD_DIR", ROOT / "build")) / "CMakeCache.txt"
    if cache.exists() and (found := re.search(r"^MLIR_DIR:\w+=(.+)", cache.read_text(), re.M)):
        return Path(found[1]).resolve().parents[2]
    if tool := shutil.which("llvm-tblgen-22") or shutil.which("llvm-tblgen"):
        return Path(tool).resolve().parents[1]
    sys.exit("llvm-tblgen is missing; run ./dev build")


class Definitions:
    """The records of some TableGen files, and of those that they include."""

    def __init__(self, files: Iterable[Path]) -> None:
        llvm = find_llvm()
        command = [f"{llvm}/bin/llvm-tblgen", "--dump-json", f"-I{ROOT}/include"]
        text = "".join(f'include "{file}"\n' for file in sorted(files))
        dump = subprocess.check_output([*command, f"-I{llvm}/include"], input=text, text=True)
        self.records: dict[str, Any] = json.loads(dump)

    def get(self, reference: Record) -> Record:
        record: Record = self.records[reference["def"]]
        return record

    def find_all(self, base: str, dialect: Record | None = None) -> list[Record]:
        records = [self.records[name] for name in self.records["!instanceof"][base]]
        key = "opDialect" if base == "Op" else "dialect"
        return [each for each in records if not dialect or self.get(each[key]) is dialect]

    def summarize(self, reference: Record) -> str:
        constraint = self.get(reference)
        bases = constraint["!superclasses"]
        if "OpVariable" in bases:
            return self.summarize(constraint["constraint"])
        if "Variadic" in bases:
            return f"any number, each {self.summarize(constraint['baseType'])}"
        if "Optional" in bases:
            return self.summarize(constraint["baseType"])
        if "AnyTypeOf" in bases and "allowedTypes" in constraint:
            return " or ".join(map(self.summarize, constraint["allowedTypes"]))
        summary: str = constraint["summary"].removeprefix("a graph tensor of ")
        return SHORT_SUMMARIES.get(constraint["!name"], summary)

    def split_arguments(self, op: Record) -> tuple[dict[str, Record], list[str]]:
        """The operands' constraints by name, and the attributes' names."""
        operands, attributes = {}, []
        for constraint, name in op["arguments"]["args"]:
            if "Attr" in self.get(constraint)["!superclasses"]:
                attributes.append(name)
            else:
                operands[name] = constraint
        return operands, attributes


def get_prose(record: Record) -> str:
    """An unnamed fence holds a sketch, which no test should take for code."""
    text = re.sub(r"(?m)^ {4}", "", record["description"] or "").strip()
    return re.sub(r"(?s)```(\w*)\n(.*?```)", lambda m: f"```{m[1] or 'text'}\n{m[2]}", text)


def get_sentence(record: Record) -> str:
    """A type's summary starts in lower case, for error messages. So may an op's formula."""
    summary: str = record["summary"]
    if "TypeDef" in record["!superclasses"]:
        summary = summary[0].upper() + summary[1:]
    return f"{summary}."


def format_table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [
        "| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |"
        for row in [header, *rows]
    ]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def format_page(title: str, source: str, parts: Iterable[str]) -> str:
    notice = f"<!-- Edit {source}, then run `{COMMAND}`. -->"
    return "\n\n".join(filter(None, [notice, f"# {title}", *parts])) + "\n"


def format_syntax(definitions: Definitions, op: Record) -> str:
    """The op's assembly format, with values as %name and attributes as NAME."""
    operands, attributes = definitions.split_arguments(op)
    form = op["assemblyFormat"]
    unplaced = [name for name in attributes if not re.search(rf"\${name}\b", form)]
    flags = [name for kind, name in op["arguments"]["args"] if kind["def"] == "UnitAttr"]
    rewrites: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
        *((rf" \${flag}\^", "") for flag in flags),
        (r"attr-dict-with-keyword", "attributes attr-dict"),
        (r"attr-dict", f"{{{', '.join(unplaced)}}}" if unplaced else ""),
        (r"functional-type\(\$(\w+), \$(\w+)\)", r"(type(\1)) -> (type(\2))"),
        (r"type\(\$(\w+)\)", r"type(\1)"),
        (r"\$(\w+)", lambda m: f"%{m[1]}" if m[1] in operands else m[1].upper()),
        (r"[`^]", ""),
        (r"\s+", " "),
        (r"(?<=[(\[]) | (?=[,)\]])", ""),
    ]
    for pattern, replacement in rewrites:
        form = re.sub(pattern, replacement, form)
    return str(form).strip()


def describe_op(definitions: Definitions, name: str, op: Record) -> str:
    operands = definitions.split_arguments(op)[0]
    results = {result: constraint for constraint, result in op["results"]["args"]}
    form = f"{name} {format_syntax(definitions, op)}".strip()
    lines = [f"- Form: `{form}`"]
    for label, values in (("Takes", operands), ("Gives", results)):
        groups: dict[str, list[str]] = {}
        for value, constraint in values.items():
            groups.setdefault(definitions.summarize(constraint), []).append(f"`{value}`")
        if groups:
            kinds = "; ".join(f"{', '.join(names)} ({kind})" for kind, names in groups.items())
            lines.append(f"- {label}: {kinds}")
    return f"### {name}\n\n{get_sentence(op)}\n\n" + "\n".join(lines) + f"\n\n{get_prose(op)}"


def describe_elementwise(definitions: Definitions, ops: dict[str, Record]) -> list[str]:
    """Ops that differ only in their formula share a table."""
    rows = []
    for name, op in ops.items():
        operands = definitions.split_arguments(op)[0]
        form = f"`{name} {'%x' if len(operands) == 1 else '%a, %b'}`"
        types = definitions.summarize(op["results"]["args"][0][0])
        rows.append([form, op["summary"], types, get_prose(op).partition("\n")[0]])
    return [
        "## Elementwise functions",
        "The operands and the result have one type, as in `%y = graph.add %a, %b : tensor<4xf32>`.",
        format_table(["Op", "Computes", "On", "Notes"], rows),
    ]


def write_dialect(folder: Path) -> str:
    definitions = Definitions(folder.glob("*.td"))
    prefix = folder.parent.name.lower()
    (dialect,) = (each for each in definitions.find_all("Dialect") if each["name"] == prefix)
    ops = {f"{prefix}.{op['opName']}": op for op in definitions.find_all("Op", dialect)}
    ops = dict(sorted(ops.items()))
    simple = {name: op for name, op in ops.items() if "Graph_SameTypeOp" in op["!superclasses"]}
    others = {name: op for name, op in ops.items() if name not in simple}

    parts = [get_sentence(dialect), get_prose(dialect)]
    parts += describe_elementwise(definitions, simple) if simple else []
    parts += [
        "## Other ops" if simple else "## Ops",
        " ".join(f"[`{op['opName']}`](#{name.replace('.', '')})" for name, op in others.items()),
        "In a form, `%name` is a value, `NAME` an attribute or a region, and `(...)?` is optional. "
        "Braces name further attributes.",
        *(describe_op(definitions, name, op) for name, op in others.items()),
    ]
    for title, base, sigil in (("Types", "TypeDef", "!"), ("Attributes", "AttrDef", "#")):
        records = definitions.find_all(base, dialect)
        parts += [f"## {title}"] if records else []
        for record in records:
            heading = f"### `{sigil}{prefix}.{record['mnemonic']}`"
            parts += [heading, get_sentence(record), get_prose(record)]
    return format_page(f"Ops of the {prefix} dialect", f"{folder.relative_to(ROOT)}/*.td", parts)


def describe_pass(definitions: Definitions, record: Record) -> list[str]:
    rows = []
    for option in map(definitions.get, record["options"]):
        default = (option["defaultValue"] or "").strip('"')
        rows.append([f"`{option['argument']}`", default and f"`{default}`", option["description"]])
    options = format_table(["Option", "Default", "Meaning"], rows) if rows else ""
    return [f"### {record['argument']}", get_sentence(record), get_prose(record), options]


def write_passes() -> str:
    parts = [
        "`tilefuse-opt --NAME` runs one pass, and `--NAME='OPTION=VALUE OPTION=VALUE'` sets its "
        "options. A sketch shows the IR before the pass on the left, and after it on the right. "
        "[The architecture page](../architecture.md#passes) gives their order."
    ]
    for file in [*sorted(INCLUDE.glob("Dialect/**/Passes.td")), INCLUDE / "Conversion/Passes.td"]:
        definitions = Definitions([file])
        passes = sorted(definitions.find_all("PassBase"), key=lambda each: each["argument"])
        title = re.search(r"Passes\.td - (.*?) -", file.read_text())
        if not title:
            sys.exit(f"the first line of {file} has no title")
        parts.append(f"## {title[1]}")
        for record in passes:
            parts += describe_pass(definitions, record)
    return format_page("Passes", "the Passes.td files in include/tilefuse", parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=ROOT / "docs/reference")
    folder = parser.parse_args().folder
    pages = {"passes.md": write_passes()}
    for dialect in INCLUDE.glob("Dialect/*/IR"):
        pages[f"{dialect.parent.name.lower()}-ops.md"] = write_dialect(dialect)
    folder.mkdir(exist_ok=True)
    for name, text in pages.items():
        (folder / name).write_text(text)


if __name__ == "__main__":
    main()
