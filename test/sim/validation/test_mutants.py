"""The simulator reports a deleted wait, barrier or fence, and a flipped phase.

Each such instruction that a subject executes is mutated in turn. Only a finding counts as a
report: a wrong result does not. A deletion that ptx_redundancy.py proves to change nothing is
no mutant, and must not be reported.
"""

import re
from collections import Counter
from functools import cache, partial

import numpy as np
import test_triton_gemm as ampere_gemm
import test_triton_hopper as hopper
import test_triton_kernels as ampere
from cuda_driver import BUILD_DIR
from mutation_subjects import ArtifactSubject, WitnessSubject
from our_graphs import MUTATION_CASES
from ptx_mutants import mutants_at, sites_of, with_trap
from ptx_probe import in_new_process
from ptx_redundancy import why_redundant

REPORT = BUILD_DIR / "mutants.txt"
# Each three seeds complete asynchronous work late, early and in between.
SEEDS = range(12)

WITNESSES = {
    "gemm": partial(
        ampere_gemm.test_f16_in_every_operand_order, transpose_a=False, transpose_b=False
    ),
    "softmax": ampere.test_softmax,
    "layer norm": ampere.test_layer_norm,
    "attention": ampere.test_causal_attention,
    "wgmma gemm": partial(hopper.test_gemm, dtype=np.float16, order="nn", tile=(64, 128, 32)),
    "wgmma tf32x3": hopper.test_three_tf32_products,
    "wgmma attention": hopper.test_causal_attention,
    "tma gemm": partial(
        hopper.test_tma_gemm, dtype=np.float16, tile=(128, 128, 64), transpose_b=True, warps=8
    ),
    "tma persistent gemm": hopper.test_persistent_gemm,
    "tma attention": partial(
        hopper.test_tma_attention, dtype=np.float16, width=128, tolerance=2e-3
    ),
}

# Why a survivor is harmless. The pattern matches "subject #site: mutation".
HARMLESS = {
    r"Triton's (wgmma )?attention #0 ": "It parts the store of Q from copies into other buffers.",
    r"Triton's tma (gemm #14|persistent gemm #22) ": (
        "It parts a wait for one stage from the arming of another."
    ),
    r"Triton's tma gemm #19 ": "Barriers in the loop already follow the last use of an mbarrier.",
    r"Triton's tma (gemm #21|attention #34) ": (
        "It parts an mbarrier.inval from stores to other addresses."
    ),
    r"Triton's tma attention #12 ": "An earlier barrier follows the init that the next copy needs.",
    r"Triton's tma attention #(22|26) ": "Both part the reads of K from its refill; one is enough.",
    r"our attention_80_by_80_f16 #1 ": "Each warp reads only the rows of Q that it copied.",
    r"our (turns|shared_keys) .* delete bar.sync %r\d+, 256": (
        "The last turn guards no data. It only takes up the other warpgroup's last arrival."
    ),
}


def fate_of(subject, mutant, results_under):
    """How the mutant fares under each seed, or under those that it takes to report it."""
    proof = why_redundant(subject.ptx, mutant.offset)
    is_unchanged = True
    for seed in SEEDS[:3] if proof else SEEDS:
        expected, outcome = results_under(seed), subject.run(mutant.ptx, seed)
        if outcome.finding:
            assert not proof, f"{mutant}: {proof}, and yet: {outcome.finding}"
            return "reported"
        is_unchanged &= outcome.results == expected
    if not is_unchanged:
        return "missed"
    return "redundant" if proof else "survived"


def examine(make_subject):
    """The site, description and fate of each mutant."""
    subject = make_subject()

    @cache
    def results_under(seed):
        outcome = subject.run(subject.ptx, seed)
        assert not outcome.finding, outcome.finding
        return outcome.results

    # Every mutant of a faulty subject would be reported.
    assert all(results_under(seed) for seed in SEEDS[:3])
    rows = []
    for index, site in enumerate(sites_of(subject.ptx)):
        fates = [
            (str(mutant), fate_of(subject, mutant, results_under)) for mutant in mutants_at(site)
        ]
        was_reported = any(fate == "reported" for _, fate in fates)
        if was_reported or subject.run(with_trap(site), 0).finding:
            rows += [(f"#{index} {mutant}", fate) for mutant, fate in fates]
    return rows


def explanation(mutant):
    return next((why for pattern, why in HARMLESS.items() if re.search(pattern, mutant)), "")


def test_mutants_are_reported(tmp_path):
    subjects = {f"Triton's {name}": partial(WitnessSubject, t) for name, t in WITNESSES.items()}
    for index, case in enumerate(MUTATION_CASES):
        subjects[f"our {case.name}"] = partial(_our_subject, index, tmp_path / case.name)
    fates = {
        f"{name} {mutant}": fate
        for name, make_subject in subjects.items()
        for mutant, fate in in_new_process(examine, make_subject)
    }
    survivors = {mutant: explanation(mutant) for mutant, f in fates.items() if f == "survived"}
    counts = Counter(fates.values())
    lines = [f"{fate:10}{mutant} {survivors.get(mutant, '')}" for mutant, fate in fates.items()]
    REPORT.write_text("\n".join([*lines, str(dict(counts)), ""]))

    assert [mutant for mutant, fate in fates.items() if fate == "missed"] == []
    assert [mutant for mutant, why in survivors.items() if not why] == [], f"see {REPORT}"
    assert counts["reported"] >= 100
    assert counts["reported"] >= 0.95 * (counts["reported"] + counts["survived"]), counts


def _our_subject(index, folder):
    """A case holds closures, so it is named by its index for another process."""
    return ArtifactSubject(MUTATION_CASES[index], folder)
