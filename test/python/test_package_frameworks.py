"""Runs the cases that need a CUDA driver or PyTorch, each in a process that has it."""

import os
import subprocess
import sys
from pathlib import Path

from package_support import BUILD_DIR, ROOT, SUBTRACT, run_beside_simulated_driver

sys.path.insert(0, str(ROOT / "scripts"))
import gpu_bundle

HERE = Path(__file__).parent


def test_cuda_tensors(tmp_path):
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", HERE / "cuda_cases.py"]
    assert " passed" in run_beside_simulated_driver(command, tmp_path)


def test_pytorch_tensors(tmp_path):
    # The package comes first, so that it chooses the libstdc++ that PyTorch must live with.
    code = f"""
import tilefuse, sys, unittest
sys.path.insert(0, {str(HERE)!r})
unittest.main("torch_cases")"""
    run_beside_simulated_driver([ROOT / "dev", "torch", "-c", code], tmp_path)


def test_the_bundles_copy_works_alone(tmp_path):
    gpu_bundle.add_tools(BUILD_DIR, tmp_path)
    gpu_bundle.add_package(BUILD_DIR, tmp_path, "{}{}".format(*sys.version_info))
    code = f"""
import importlib.metadata, pathlib, tilefuse
assert tilefuse.compile({SUBTRACT!r}, device="sim")([[3] * 4], [[1] * 4]).sum() == 8
assert importlib.metadata.entry_points(group="torch_dynamo_backends")
print(pathlib.Path("/proc/self/maps").read_text())"""
    variables = {"PYTHONPATH": str(tmp_path / "python/site"), "TILEFUSE_CACHE": "off"}
    sanitizers = {"LD_PRELOAD", "ASAN_OPTIONS", "UBSAN_OPTIONS"}
    variables |= {name: os.environ[name] for name in sanitizers & os.environ.keys()}
    maps = subprocess.check_output([sys.executable, "-c", code], env=variables, text=True)
    assert f"{tmp_path}/lib/libtilefuse-jit.so" in maps
    assert str(BUILD_DIR) not in maps
    assert f"{tmp_path}/lib/libstdc++" not in maps
