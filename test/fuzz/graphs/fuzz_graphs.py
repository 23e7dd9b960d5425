"""Tries seeded random graphs, and shrinks those that fail. See docs/fuzzing.md."""

import argparse
import multiprocessing
import os
import shutil
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

# Each process has a core of its own.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from graph_trial import BUILD_DIR, Failure, run_trial
from random_programs import random_program
from shrinking import shrink


def failure_of(program, folder, assembles=False):
    try:
        run_trial(program, folder, assembles=assembles)
    except Failure as failure:
        return failure
    return None


def keep_shrunk(program, failure, folder, scratch):
    """Gives the failure of the smallest program, which it leaves in `folder`."""
    assembles = failure.kind.startswith("ptxas")

    def fails_alike(candidate):
        found = failure_of(candidate, scratch, assembles)
        return found is not None and found.kind == failure.kind

    shutil.rmtree(folder, ignore_errors=True)
    failure = failure_of(shrink(program, fails_alike), folder, assembles) or failure
    (folder / "failure.txt").write_text(f"{failure}\n")
    return failure


def try_seed(options, seed):
    """Gives counts of what was tried, and the report of a failure."""
    program, oracle = random_program(seed)
    with tempfile.TemporaryDirectory() as scratch:
        try:
            outcome = run_trial(program, Path(scratch), oracle, seed % options.assemble_every == 0)
        except Failure as failure:
            if not options.no_shrink:
                failure = keep_shrunk(program, failure, options.keep / str(seed), Path(scratch))
            return Counter(failures=1), f"seed {seed}: {failure}".rstrip()
    counts = Counter(elements=outcome.elements, telling=outcome.telling_elements)
    counts.update(ops=len(program.nodes), runs=len(program.runs))
    counts.update(schedules="--schedule" in outcome.program.flags)
    return counts, None


def seed_range(text):
    first, _, end = text.partition(":")
    return range(int(first), int(end) if end else int(first) + 1)


def main():
    parser = argparse.ArgumentParser(prog="./dev fuzz-graphs", description=__doc__)
    parser.add_argument(
        "seeds", nargs="*", type=seed_range, default=[range(1000)], help="N or FIRST:END"
    )
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument(
        "--keep", type=Path, default=BUILD_DIR / "fuzz-graphs", help="the folder for failures"
    )
    parser.add_argument("--no-shrink", action="store_true", help="only list the failures")
    parser.add_argument(
        "--assemble-every", type=int, default=20, metavar="N", help="how often ptxas checks the PTX"
    )
    options = parser.parse_args()

    seeds, totals = [seed for each in options.seeds for seed in each], Counter()
    with multiprocessing.Pool(options.jobs) as pool:
        for done, (counts, report) in enumerate(pool.imap(partial(try_seed, options), seeds), 1):
            totals.update(counts)
            if report:
                print(report, flush=True)
            if done % 500 == 0:
                print(f"{done} of {len(seeds)} tried", flush=True)
    print(
        f"{len(seeds)} graphs, {totals['failures']} failed. The rest had {totals['ops']} ops,"
        f" {totals['runs']} runs and {totals['schedules']} forced schedules."
        f" Of {totals['elements']} results,"
        f" {totals['telling'] / max(totals['elements'], 1):.1%} had a narrow interval."
    )
    if totals["failures"] and not options.no_shrink:
        print(f"Each failure is in {options.keep}/SEED.")
    return 1 if totals["failures"] else 0


if __name__ == "__main__":
    sys.exit(main())
