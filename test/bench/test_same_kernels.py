"""same_kernels.py tells a changed kernel, a changed plan and a failure from no change."""

import subprocess
import sys

import pytest
import same_kernels
from workloads import BUILD_DIR

TOOL = BUILD_DIR / "bin/tilefuse"
PRODUCT = "aligned_nn_f16"


@pytest.fixture
def compare(tmp_path):
    """Compares the build with one whose tool is a shell script."""

    def run(script, only):
        tool = tmp_path / "old/bin/tilefuse"
        tool.parent.mkdir(parents=True, exist_ok=True)
        tool.write_text(f"#!/bin/sh\n{script}\n")
        tool.chmod(0o755)
        words = [tmp_path / "old", "--only", only, "--build-dir", BUILD_DIR]
        command = [sys.executable, same_kernels.__file__, *words, "--cache-dir", tmp_path / "cache"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        return done.returncode, done.stdout.splitlines() or done.stderr.splitlines()[-1:]

    return run


def test_equal_builds_pass_and_the_old_one_is_asked_once(compare, tmp_path):
    calls = tmp_path / "calls"
    for _ in range(2):
        result = compare(f'echo >>"{calls}"; exec "{TOOL}" "$@"', f"^({PRODUCT}|stream_softmax) ")
        assert result == (0, ["4 of 4 artifacts are the same"])
        assert calls.read_text() == "\n" * 4


@pytest.mark.parametrize(
    ("script", "finding"),
    [
        (f'exec "{TOOL}" "$@" --schedule tile=64x32x16', "the PTX differs"),
        (f'"{TOOL}" "$@"; case "$*" in *--emit*) ;; *) echo ;; esac', "but not its PTX"),
        ("echo no such op >&2; exit 1", "exited 1: no such op"),
    ],
)
def test_a_difference_is_listed(compare, script, finding):
    status, (line, count) = compare(script, f"^{PRODUCT} sm_90a")
    assert (status, count) == (1, "0 of 1 artifacts are the same")
    assert line.startswith(f"{PRODUCT} sm_90a: ")
    assert line.endswith(finding)


def test_a_filter_that_matches_nothing_is_no_pass(compare):
    status, (line,) = compare("exit 1", "absent_case")
    assert status == 2
    assert "no model matches 'absent_case'" in line
