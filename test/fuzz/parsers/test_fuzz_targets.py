"""Every build replays a few seeds, so that the targets and their seeds keep working."""

import itertools
import subprocess

import pytest
from fuzz_parsers import FOLDER
from parser_seeds import ROOT, SEEDS, WORD_SOURCES

# The first seeds are whole and valid. Later ones are fragments, or slow to make.
COUNTS = {"artifact": 4, "graph-text": 2, "onnx": 6, "ptx": 4, "tensor-file": 6}


def replay(name, inputs, folder):
    """Returns the target's tally."""
    paths = [folder / str(number) for number in range(len(inputs))]
    for path, contents in zip(paths, inputs, strict=True):
        path.write_bytes(contents)
    # libFuzzer would run an input again to look for a leak.
    command = [FOLDER / f"fuzz-{name}", "-detect_leaks=0", *paths]
    done = subprocess.run(command, capture_output=True, text=True, cwd=folder, check=False)
    assert done.returncode == 0, done.stderr
    return done.stderr.splitlines()[-1]


@pytest.mark.parametrize("name", SEEDS)
def test_seeds_are_accepted_and_their_halves_are_not(name, tmp_path):
    seeds = list(itertools.islice(SEEDS[name](), COUNTS[name]))
    count = len(seeds)
    assert replay(name, seeds, tmp_path) == f"accepted {count} of {count} inputs"
    halves = [seed[: len(seed) // 2] for seed in seeds]
    assert replay(name, halves, tmp_path) == f"accepted 0 of {count} inputs"


def test_a_changed_artifact_gets_past_its_checksum(tmp_path):
    artifact = bytearray(next(SEEDS["artifact"]()))
    artifact[artifact.index(b".entry")] ^= 1
    assert replay("artifact", [artifact], tmp_path) == "accepted 1 of 1 inputs"


@pytest.mark.parametrize("pattern", list(itertools.chain(*WORD_SOURCES.values())))
def test_the_dictionaries_sources_exist(pattern):
    assert any(ROOT.glob(pattern))
