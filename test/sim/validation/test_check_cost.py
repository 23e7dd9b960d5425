"""The checks cost at most four times the unchecked run. `pytest -s` prints the ratios."""

import time

import numpy as np
import pytest
from ptx_probe import probe, settings
from references import normal
from triton_witness import compile_for, with_scratch

MOST_COST = 4


def prepare(gpu, name, arguments, grid, **options):
    witness = compile_for(name, arguments, **options)
    passed = [gpu.upload(a) if isinstance(a, np.ndarray) else a for a in arguments]
    return witness.load(gpu), with_scratch(passed), witness.launch_options(grid)


def gemm(gpu, sm):
    a, b = normal((2, 512, 512), np.float16)
    arguments = [a, b, np.zeros(a.shape, np.float32), *np.int32([512] * 3)]
    tile = {"TILE_M": 128, "TILE_N": 128, "TILE_K": 32}
    return prepare(gpu, "gemm", arguments, (4, 4), sm=sm, TRANSPOSE_B=True, **tile)


def attention(gpu, sm):
    q, k, v = normal((3, 4, 512, 64), np.float16)
    arguments = [q, k, v, np.zeros_like(q), np.int32(512), np.float32(0.125)]
    return prepare(gpu, "causal_attention", arguments, (8, 4), sm=sm, HEAD=64, TILE=64)


def softmax(gpu, sm):
    x = normal((1024, 1000))
    return prepare(gpu, "softmax", [x, np.zeros_like(x), np.int32(1000)], 1024, sm=sm, WIDTH=1024)


def exchange(gpu, _):
    """Nothing but shared memory and barriers, which is all that the checks look at."""
    body = """.shared .u32 tile[256]; mad.lo.u32 %r1, %t, 4, tile; xor.b32 %r2, %r1, 148;
        mov.u32 %r3, 0;
        again: st.shared.u32 [%r1], %t; bar.sync 0; ld.shared.u32 %r0, [%r2]; bar.sync 0;
        add.u32 %r3, %r3, 1; setp.lt.u32 %p0, %r3, 2000; @%p0 bra again;"""
    return gpu.function(probe(body)), [0, 0], {"grid": 8, "block": 256}


@pytest.mark.parametrize(
    ("workload", "sm"),
    [(gemm, 80), (gemm, 90), (attention, 80), (attention, 90), (softmax, 80), (exchange, 80)],
)
def test_check_cost(newest_gpu, workload, sm):
    function, arguments, options = workload(newest_gpu, sm)

    def cpu_seconds(checks):
        with settings(newest_gpu, seed=0, checks=checks):
            start = time.process_time()
            newest_gpu.launch(function, arguments, **options)
            newest_gpu.call("cuCtxSynchronize")
            return time.process_time() - start

    # Taking turns exposes both to the same load on the host.
    checked, unchecked = np.min([(cpu_seconds(True), cpu_seconds(False)) for _ in range(5)], axis=0)
    print(f"{workload.__name__} for sm_{sm}: {checked / unchecked:.2f} times the CPU time")
    assert checked <= MOST_COST * unchecked
