"""The graphs whose kernels the forms and mutation tests examine. The compiler is a black box."""

import dataclasses

import numpy as np
from attention_ops import attention, operands
from contraction_cases import plain
from error_bounds import BF16, BOOL, E4M3, E5M2, F16, F32, I8, I32, I64, U8
from numerics_case import Case
from numerics_catalog import CASES


def every_cast(graph):
    types = [F16, BF16, F32, I32, I64, BOOL]
    for source in types:
        x = (
            graph.input(source, 301)
            if source == BOOL
            else graph.input(source, 301, low=0, high=200)
        )
        graph.output(*(x.cast(result) for result in types if result != source))


def every_rounding(graph):
    for dtype in (F16, BF16, F32):
        graph.output(*(graph.input(dtype, 301).apply(kind) for kind in ("Floor", "Ceil", "Round")))


def every_byte_cast(graph):
    types = [F16, BF16, F32, I32, I64, BOOL]
    for byte in (I8, U8, E4M3, E5M2):
        x = graph.given(byte, np.arange(301) % 8)
        graph.output(*(x.cast(result) for result in types))
        graph.output(*(graph.given(source, np.arange(301) % 8).cast(byte) for source in types))


FORM_CASES = [*CASES.values(), Case("every_cast", every_cast)]
FORM_CASES += [Case("every_rounding", every_rounding)]
FORM_CASES += [Case(f"byte_casts_{t}", every_byte_cast, t) for t in ("sm_80", "sm_89")]


def product(dtype, m, n, k, order):
    return lambda graph: plain(graph, dtype, m, n, k, order)


def product_with_an_epilogue(graph):
    sums = graph.input(F16, 1500, 96) @ graph.input(F16, 96, 128)
    graph.output(sums * graph.input(F16, 128) + graph.input(F16, 1500, 128))


def attention_of(dtype, queries, keys):
    def define(graph):
        graph.output(attention(*operands(graph, dtype, queries, keys, 16, heads=70)))

    return define


def on_hopper(name, define, schedule):
    return Case(name, define, "sm_90a", f"{schedule},split=1,copy=tma")


# One graph for each way in which our kernels synchronise. A wait matters only if its ring wraps
# around and its block goes on to another tile, so the sizes are chosen to make that happen.
MUTATION_CASES = [
    *(
        dataclasses.replace(CASES[name], target="sm_80")
        for name in (
            "ring_wraps_many_times",
            "aligned_nt_f32",
            "prologue_scales_rows_and_depth",
            "layer_norm_f32",
            "softmax_down_columns",
            "attention_80_by_80_f16",
        )
    ),
    on_hopper("boxes", product(F16, 600, 192, 232, "nt"), "tile=128x64x32,stages=3,cluster=1"),
    on_hopper("multicast", product(BF16, 600, 192, 232, "tn"), "tile=128x64x32,stages=3,cluster=2"),
    on_hopper("epilogue", product_with_an_epilogue, "tile=128x64x32,stages=2,cluster=1"),
    on_hopper("turns", attention_of(F16, 256, 160), "tile=128x16x32,warps=8x1,stages=2"),
    on_hopper("shared_keys", attention_of(BF16, 256, 80), "tile=128x16x16,warps=8x1,cluster=2"),
]
