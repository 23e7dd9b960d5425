"""Compiles the CUDA kernels of the folder cute with nvcc and CUTLASS's headers."""

import functools
import importlib.metadata
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from witness import Witness, cached

FOLDER = Path(__file__).with_name("cute")
PACKAGES = {
    "nvidia-cuda-nvcc": "nvidia/cu13/bin/nvcc",
    "nvidia-cuda-cccl": "nvidia/cu13/include/cccl",
    "nvidia-cutlass": "cutlass_library/source/include",
}


def require_nvcc():
    """Returns the version of each package, or skips the test and says what is missing."""
    if not shutil.which("g++"):
        pytest.skip("this test needs nvcc, which needs g++")
    try:
        return [importlib.metadata.version(package) for package in PACKAGES]
    except importlib.metadata.PackageNotFoundError as missing:
        pytest.skip(f"this test needs nvcc and CUTLASS: install {missing.name} (requirements.txt)")


def _compile(source, arch):
    nvcc, *headers = (
        importlib.metadata.distribution(package).locate_file(path)
        for package, path in PACKAGES.items()
    )
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "witness.ptx")
        flags = ["-std=c++17", "-DNDEBUG", "--expt-relaxed-constexpr", f"-arch=compute_{arch}"]
        command = [nvcc, "-ptx", *flags, *(f"-I{path}" for path in headers), source, "-o", output]
        # nvcc crashes if the sanitizers' runtime is preloaded.
        env = os.environ | {"LD_PRELOAD": ""}
        done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return output.read_text()


@functools.cache
def _module(file, arch):
    source, versions = FOLDER / file, require_nvcc()
    sources = [Path(__file__), source, *sorted(FOLDER.glob("*.cuh"))]
    return cached(f"nvcc-{source.stem}", (arch, versions), sources, lambda: _compile(source, arch))


def cute_kernel(file, name, threads=128, shared=0, arch="90a"):
    """One kernel of a file, in a module of its own."""
    preamble, *kernels = re.split(r"(?=^\.visible \.entry )", _module(file, arch), flags=re.M)
    (kernel,) = (text for text in kernels if text.startswith(f".visible .entry {name}("))
    return Witness(name, preamble + kernel, threads, shared)
