"""Fixtures for the simulator's tests.

`instructions`, `checks` and `driver` test those parts against the manuals. `validation` holds the
evidence from outside: other compilers' kernels, and mutants of ours.
"""

import sys
from pathlib import Path

import pytest
from cuda_driver import Driver
from ptx_probe import settings

# The forms and mutation tests run the numerical tests' graphs.
sys.path.insert(0, str(Path(__file__).parents[1] / "numerics"))


@pytest.fixture
def gpu():
    with Driver("sm_80") as driver:
        yield driver


@pytest.fixture
def newest_gpu():
    """A device that accepts every instruction that the simulator knows."""
    with Driver("sm_90") as driver:
        yield driver


@pytest.fixture
def unchecked_gpu(gpu):
    """A device that lets a faulty kernel run, and completes copies as late as it can."""
    with settings(gpu, seed=0, checks=False):
        yield gpu
