"""Compares the simulator's tensor cores with dot products measured on real GPUs.

The measurements are Khattak and Mikaitis's: the folder model_validation of
github.com/north-numerical-computing/MATLAB-tensor-core.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

sys.path.append(str(Path(__file__).resolve().parents[2] / "test/sim"))
sys.path.append(str(Path(__file__).resolve().parents[2] / "test/sim/instructions"))

from cuda_driver import Driver  # type: ignore[import-not-found]
from tensor_core_model import DTYPES, depth_of, multiply  # type: ignore[import-not-found]

ARCHITECTURES = {"A100": "sm_80", "A2": "sm_86", "Ada": "sm_89", "H100": "sm_90"}
TYPES = [("f16", "f32"), ("f16", "f16"), ("bf16", "f32"), ("tf32", "f32")]
FLOAT8_TYPES = [("e4m3", "f32"), ("e5m2", "f32")]
FOLDER_NAMES = {"f16": "fp16", "f32": "fp32", "e4m3": "E4M3", "e5m2": "E5M2"}


def read_floats(path: Path, base: int) -> NDArray[np.float32]:
    rows = [[int(word, base) for word in line.split()] for line in path.read_text().splitlines()]
    return np.array(rows, np.uint32).view(np.float32)


def count_matches(root: Path, gpu_name: str, input_type: str, sum_type: str) -> tuple[int, int]:
    inputs, sums = (FOLDER_NAMES.get(t, t) for t in (input_type, sum_type))
    folder = root / gpu_name / inputs
    rows, columns = (read_floats(folder / f"{x}_{gpu_name}_{inputs}.txt", 16) for x in "ab")
    measured = read_floats(folder / f"d_{gpu_name}_{sums}.txt", 2)[:, 0]
    count, used = rows.shape
    a = np.zeros((count, 16, depth_of(input_type)), DTYPES[input_type])
    b = np.zeros((count, depth_of(input_type), 8), DTYPES[input_type])
    c = np.zeros((count, 16, 8), DTYPES[sum_type])
    a[:, 0, :used], b[:, :used, 0] = rows, columns
    # The H100's FP8 products were measured with wgmma, starting from zero.
    wgmma = gpu_name == "H100" and (input_type, sum_type) in FLOAT8_TYPES
    if not wgmma:
        c[:, 0, :1] = read_floats(folder / f"c_{gpu_name}_fp32.txt", 2)
    with Driver(ARCHITECTURES[gpu_name]) as gpu:
        simulated = multiply(gpu, input_type, sum_type, a, b, c, wgmma)[:, 0, 0].astype(np.float32)
    return int(np.sum(simulated.view(np.uint32) == measured.view(np.uint32))), count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measurements", type=Path, help="the folder model_validation")
    root = parser.parse_args().measurements
    all_match = True
    for gpu_name in ARCHITECTURES:
        for input_type, sum_type in TYPES + FLOAT8_TYPES * (gpu_name in ("Ada", "H100")):
            matches, count = count_matches(root, gpu_name, input_type, sum_type)
            print(f"{gpu_name} {input_type} into {sum_type}: {matches} of {count} have equal bits")
            all_match &= matches == count
    sys.exit(0 if all_match else 1)


if __name__ == "__main__":
    main()
