"""Proves from the text alone that a wait, barrier or fence has nothing to order.

Deleting such an instruction gives an equivalent program, not a mutant. The proof knows no
addresses: it walks the control flow to the nearest instructions that do the same job, and looks
at the kinds of access on the way. It shares nothing with the simulator's checks.
"""

import functools
import re
from dataclasses import dataclass

ITEM = re.compile(
    r"//.*|^\s*\.(?:loc|file|reg)\b.*|(?P<label>[\w$]+):(?!:)"
    r"|(?<![\w.$%])(?:@(?P<guard>\S+)\s+)?(?P<opcode>[a-z][\w.:]*)(?P<operands>[^;]*);",
    re.MULTILINE,
)
WHOLE_BLOCK_BARRIER = r"bar\.sync 0$"
SHARED_STORE = r"(st|atom|red)\.(\S*\.)?shared|stmatrix"
COPY_WAIT = r"cp\.async\.wait_"

# What a barrier after an instruction would order, and what one before it would. An asynchronous
# access counts where it is waited for in the first column, and where it starts in the second.
# Capitals are writes: to shared data (D), to mbarriers (M) and to global memory (G). P is a store
# that a proxy fence must follow. Copies reach an mbarrier through the generic proxy.
ACCESSES = [
    (r"ld\.(param|const|local)|st\.local|cp\.async\.(bulk\.)?commit", "", ""),
    (r"ld\.(\S*\.)?shared|ldmatrix", "d", "d"),
    (SHARED_STORE, "DP", "D"),
    (r"ld\.(\S*\.)?global", "g", "g"),
    (r"(st|atom|red)\.(\S*\.)?global", "G", "G"),
    (r"cp\.async\.c[ag]\.", "", "Dg"),
    (COPY_WAIT, "DPg", ""),
    (r"cp\.async\.bulk\.(tensor\.\dd\.)?shared", "", "Dmg"),
    (r"cp\.async\.bulk\.(tensor\.\dd\.)?global", "", "dG"),
    (r"cp\.async\.bulk\.wait_", "dG", ""),
    (r"wgmma\.mma_async", "", "d"),
    (r"wgmma\.wait_", "d", ""),
    (r"mbarrier\.(init|inval)", "DM", "DM"),
    (r"mbarrier\.arrive", "m", "m"),
    (r"mbarrier\.\w+_wait", "DMPg", "m"),
    (r"fence\.proxy", "D", "p"),
    (r"(ld|st|atom|red|cp|mbarrier|fence|membar|bar|barrier|tensormap|call)\b", "DMGP", "DMG"),
]


@dataclass
class Instruction:
    offset: int
    guard: str | None
    text: str

    def matches(self, pattern):
        return re.match(pattern, self.text) is not None

    def operands(self):
        return re.findall(r"[\w$%.]+", self.text)[1:]


def _touches_products(instructions, others):
    """Whether one of `instructions` uses a register of a wgmma among `others`."""
    products = [other for other in others if other.matches(r"wgmma\.mma_async")]
    registers = {name for i in products for name in re.findall(r"%\w+(?=[^{]*})", i.text)}
    # Products of one shape may follow each other in the same accumulators.
    shapes = {product.text.split()[0] for product in products}
    return any(
        registers.intersection(i.operands()) and {i.text.split()[0]} != shapes for i in instructions
    )


class Kernel:
    """The control flow of the kernel whose .entry is at the offset `entry`."""

    def __init__(self, ptx, entry):
        start = ptx.index("{", entry)
        end = start + re.search(r"\.entry|\.section|\Z", ptx[start:]).start()
        threads = re.search(r"\.reqntid (\d+)(, 1)*\s", ptx[entry:start])
        self.threads = int(threads[1]) if threads else None
        self.code, labels = [], {}
        for item in ITEM.finditer(ptx, start, end):
            if item["label"]:
                labels.setdefault(item["label"], []).append(len(self.code))
            elif item["opcode"]:
                text = " ".join([item["opcode"], *item["operands"].split()])
                self.code.append(Instruction(item.start(), item["guard"], text))
        self.successors = [self._targets(at, labels) for at in range(len(self.code))]
        self.predecessors = [[] for _ in self.code]
        for at, targets in enumerate(self.successors):
            for target in targets:
                self.predecessors[target].append(at)

    def _targets(self, at, labels):
        instruction, targets = self.code[at], []
        if instruction.matches(r"bra\b"):
            # A label in braces can be repeated, and then the nearest is meant.
            targets = [min(labels[instruction.operands()[0]], key=lambda place: abs(place - at))]
        elif instruction.matches(r"brx\b"):
            targets = [place for places in labels.values() for place in places]
        if instruction.guard or not instruction.matches(r"(bra|brx|ret|exit)\b"):
            targets.append(at + 1)
        return [target for target in targets if target < len(self.code)]

    def reach(self, site, edges, stop):
        """The instructions on the paths from `site` up to others that match `stop`."""
        seen, work = set(), list(edges[site])
        while work:
            at = work.pop()
            stops = at != site and not self.code[at].guard and self.code[at].matches(stop)
            if at not in seen and not stops:
                seen.add(at)
                work += edges[at]
        return [self.code[at] for at in seen - {site}]

    def definition(self, register):
        """The one instruction that writes `register`, or one that matches nothing."""
        found = [i for i in self.code if i.text.partition(" ")[2].startswith(register + ",")]
        return found[0] if len(found) == 1 and not found[0].guard else Instruction(0, None, "")

    def is_thread_index(self, register):
        source = self.definition(register)
        if self.threads and source.matches(rf"and\.b32 .*, {self.threads - 1}$"):
            return self.threads.bit_count() == 1 and self.is_thread_index(source.operands()[1])
        return self.threads is not None and source.matches(r"mov\.u32 .*, %tid\.x$")

    def selects_first_thread(self, predicate):
        if predicate is None:
            return False
        source = self.definition(predicate)
        if source.matches(r"and\.pred"):
            return any(map(self.selects_first_thread, source.operands()[1:]))
        is_test_for_zero = source.matches(r"setp\.eq\.[bsu]32 .*, 0$")
        return is_test_for_zero and self.is_thread_index(source.operands()[1])

    def accesses(self, instructions, column):
        """Pairs of a letter from ACCESSES and whether only thread 0 makes the access."""
        found = set()
        for instruction in instructions:
            # A warpgroup's wgmma completes as one, so its own wait is enough for all its warps.
            if self.threads == 128 and instruction.matches(r"wgmma\.wait_"):
                continue
            letters = next((row[column] for row in ACCESSES if instruction.matches(row[0])), "")
            found |= {(letter, self.selects_first_thread(instruction.guard)) for letter in letters}
        return found

    def separates_nothing(self, site):
        before = self.accesses(self.reach(site, self.predecessors, WHOLE_BLOCK_BARRIER), 1)
        after = self.accesses(self.reach(site, self.successors, WHOLE_BLOCK_BARRIER), 2)
        return not any(
            first.lower() == second.lower() and not (first + second).islower()
            for first, first_is_alone in before
            for second, second_is_alone in after
            if not (first_is_alone and second_is_alone)
        )

    def nothing_since(self, site, stop, cause):
        return not any(i.matches(cause) for i in self.reach(site, self.predecessors, stop))

    def has_one_path(self):
        """Whether all warps run the same code, and no other block takes part."""
        roles = r"setmaxnreg|barrier|bar\.arrive|bar\.sync .*,|mapa"
        return not any(instruction.matches(roles) for instruction in self.code)

    def fences_no_register(self, site):
        before = self.reach(site, self.predecessors, r"wgmma\.fence")
        after = self.reach(site, self.successors, r"wgmma\.fence")
        return self.code[0] not in before and not _touches_products(before, after)

    def is_waited_for_again(self, site):
        full_wait = r"wgmma\.wait_group\S* 0"
        before = self.reach(site, self.predecessors, full_wait)
        after = self.reach(site, self.successors, full_wait)
        releases = r"ret|exit|bar|st|atom|red|cp\.|mbarrier"
        return not any(i.matches(releases) for i in after) and not _touches_products(after, before)

    def is_released_anyway(self, site):
        release = r"barrier\.cluster\.arrive(?!\S*relaxed)"
        publishes = r"ret|exit|bar|st\.|atom|red|mbarrier"
        return not any(i.matches(publishes) for i in self.reach(site, self.successors, release))


_kernel = functools.lru_cache(maxsize=1)(Kernel)


def why_redundant(ptx, offset):
    """The reason why the statement at `offset` can be deleted, or None."""
    kernel = _kernel(ptx, ptx.rindex(".entry", 0, offset))
    (site,) = (at for at, instruction in enumerate(kernel.code) if instruction.offset == offset)
    instruction = kernel.code[site]
    if instruction.matches(COPY_WAIT) and kernel.nothing_since(
        site, COPY_WAIT + "(all|group 0)", r"cp\.async\.c[ag]\."
    ):
        return "no copy can be pending"
    if instruction.matches(r"wgmma\.fence") and kernel.fences_no_register(site):
        return "no register of the next wgmma has been touched since the last fence"
    if instruction.matches(r"fence\.mbarrier_init") and kernel.is_released_anyway(site):
        return "a releasing cluster barrier follows, which orders all that the fence does"
    if instruction.matches(r"wgmma\.wait_") and kernel.is_waited_for_again(site):
        return "another wait comes before anything depends on the products"
    if instruction.matches(r"fence\.proxy\.async\.shared"):
        stores = rf"{SHARED_STORE}|{COPY_WAIT}|st\.[^g]"
        if not kernel.has_one_path():
            stores += r"|bar|mbarrier\.\w+_wait"
        if kernel.nothing_since(site, re.escape(instruction.text), stores):
            return "nothing has been stored since the last such fence"
    is_barrier = instruction.matches(WHOLE_BLOCK_BARRIER)
    if is_barrier and kernel.has_one_path() and kernel.separates_nothing(site):
        return "no access before it can conflict with one after it"
    return None
