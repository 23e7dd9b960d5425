"""Measures how fast the simulator runs Triton's f16 GEMM. This says nothing of a GPU's speed."""

import argparse
import os
import sys
import time
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[2] / "test/sim"))
sys.path.append(str(Path(__file__).resolve().parents[2] / "test/sim/validation"))

from cuda_driver import Driver  # type: ignore[import-not-found]
from triton_witness import compile_for, with_scratch  # type: ignore[import-not-found]

# Tile, warps, stages.
Schedule = tuple[tuple[int, int, int], int, int]
SCHEDULES: list[Schedule] = [((128, 128, 32), 4, 4), ((128, 256, 64), 8, 3)]


def measure(
    gpu: Driver, sm: int, size: int, schedule: Schedule, repeats: int
) -> tuple[float, float]:
    """Returns the wall and CPU seconds of the fastest launch."""
    (tile_m, tile_n, tile_k), warps, stages = schedule
    a, b = np.random.default_rng(0).normal(size=(2, size, size)).astype(np.float16)
    c = np.zeros((size, size), np.float32)
    extents = [np.int32(size)] * 3
    tile = {"TILE_M": tile_m, "TILE_N": tile_n, "TILE_K": tile_k}
    witness = compile_for(
        "gemm", [a, b, c, *extents], warps, stages, sm=sm, TRANSPOSE_B=True, **tile
    )
    function = witness.load(gpu)
    buffers = [gpu.upload(array) for array in (a, b, c)]
    options = witness.launch_options((size // tile_m, size // tile_n))

    times = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        gpu.launch(function, with_scratch([*buffers, *extents]), **options)
        gpu.call("cuCtxSynchronize")
        times.append((time.perf_counter() - wall, time.process_time() - cpu))

    expected = a[::64].astype(np.float32) @ b.T.astype(np.float32)
    np.testing.assert_allclose(
        gpu.download(buffers[2], c.shape, c.dtype)[::64], expected, atol=1e-2
    )
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=2048, help="M = N = K, a multiple of 256")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()

    gigaflops = 2 * arguments.size**3 / 1e9
    checks = os.environ.get("TILEFUSE_SIM_CHECKS", "on")
    print(f"{len(os.sched_getaffinity(0))} cores, checks {checks}")
    for sm, instruction in ((80, "mma.sync"), (90, "wgmma")):
        with Driver(f"sm_{sm}") as gpu:
            for schedule in SCHEDULES:
                wall, cpu = measure(gpu, sm, arguments.size, schedule, arguments.repeats)
                tile = "x".join(map(str, schedule[0]))
                rates = f"{gigaflops / wall:.1f} GFLOP/s, {gigaflops / cpu:.1f} per CPU second"
                print(f"{instruction} {tile}: {rates}")


if __name__ == "__main__":
    main()
