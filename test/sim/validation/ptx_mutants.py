"""Makes mutants of PTX, each with one wait, barrier or fence deleted, or one phase flipped."""

import re
from dataclasses import dataclass

SYNCHRONISING = (
    r"(?:bar|barrier|fence|membar)\.|mbarrier\.(?:arrive|try_wait|test_wait)"
    r"|cp\.async\.(?:bulk\.)?wait_|wgmma\.(?:wait_group|fence)"
)
STATEMENT = re.compile(
    rf"//.*|(?<![\w.$%])(?P<guard>@\S+\s+)?(?P<opcode>(?:{SYNCHRONISING})[\w.:]*)(?P<operands>[^;]*);"
)


@dataclass
class Mutant:
    ptx: str
    line: int
    # Where the original statement starts in the text.
    offset: int
    statement: str
    flips_phase: bool

    def __str__(self):
        return f"line {self.line}: {'flip' if self.flips_phase else 'delete'} {self.statement}"


def _replaced(site, text):
    return site.string[: site.start()] + text + site.string[site.end() :]


def sites_of(ptx):
    return [site for site in STATEMENT.finditer(ptx) if site["opcode"]]


def with_trap(site):
    """PTX that faults if the site is ever executed."""
    return _replaced(site, f"{site['guard'] or ''}trap;")


def mutants_at(site):
    guard, opcode = site["guard"] or "", site["opcode"]
    operands = [operand.strip() for operand in site["operands"].split(",")]

    def mutant(text, flips_phase=False):
        line = site.string.count("\n", 0, site.start()) + 1
        statement = " ".join(site[0].split())
        return Mutant(_replaced(site, text), line, site.start(), statement, flips_phase)

    if not re.match(r"mbarrier\.\w+_wait", opcode):
        return [mutant("")]
    mutants = [mutant(f"{guard}setp.eq.u32 {operands[0]}, 0, 0;")]
    if ".parity" in opcode:
        flip = f"xor.b32 mutant_parity, {operands[2]}, 1;"
        operands[2] = "mutant_parity"
        wait = f"{guard}{opcode} {', '.join(operands)};"
        mutants.append(mutant(f"{{ .reg .b32 mutant_parity; {flip} {wait} }}", flips_phase=True))
    return mutants
