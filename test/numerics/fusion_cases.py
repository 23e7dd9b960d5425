"""Products with epilogues and prologues."""

from functools import partial

import numpy as np
from error_bounds import BF16, BOOL, F16, F32, I32, I64, exactly
from numerics_case import case_in
from reduction_ops import layer_norm, reduce, softmax

CASES = []
case = partial(case_in, CASES, tensor_cores=True)


def product(g, dtype, m, n, k=56, batch=()):
    """Its elements are about 1 in size."""
    return g.input(dtype, *batch, m, k) @ g.input(dtype, n, k, scale=k**-0.5).T


@case(F16, BF16, F32, conflict_free=True)
def bias_and_gelu(g, dtype):
    g.output(g.gelu(product(g, dtype, 128, 128, 64) + g.input(dtype, 128)))


@case(F16, F32)
def tanh_gelu_and_residual(g, dtype):
    g.output(g.tanh_gelu(product(g, dtype, 67, 45)) + g.input(dtype, 67, 45))


@case(F16, F32)
def operands_of_every_broadcast_kind(g, dtype):
    y = product(g, dtype, 37, 48, batch=[3])
    y = (y + g.input(dtype, 48)) * g.input(dtype, 37, 1) - g.input(dtype)
    y = g.op("Max", y * g.input(dtype, 3, 1, 1), g.input(dtype, 37, 48))
    g.output(y + g.input(dtype, 3, 48, 37).T + g.input(dtype, 3, 1, 97)[:, :, 1::2])


@case()
def operands_of_every_type(g):
    y = product(g, F16, 45, 56).cast(F32) * g.input(F32, 56) + g.input(BF16, 45, 1).cast(F32)
    y = y + g.input(I32, 45, 56, low=-3, high=4).cast(F32)
    keep = g.op("Less", g.input(I64, 56), g.input(I64, 45, 1))
    y = g.where(g.op("Or", keep, g.input(BOOL, 45, 56)), y, g.constant(F32, -7))
    g.output(y)


@case()
def results_of_every_type(g):
    """Small whole numbers make the product exact."""
    a, b = (g.given(F16, g.random(I32, shape, -3, 4)) for shape in ((45, 40), (40, 51)))
    y = g.node("MatMul", [a, b], F16, lambda x, w: exactly(x.value @ w.value))
    g.output(y, y.cast(F32), y.cast(BF16), y.cast(I32), y.cast(I64), g.op("Greater", y, 2))


@case()
def product_and_activation_are_both_results(g):
    y = product(g, F16, 72, 80)
    g.output(y, y.apply("Relu"), y * y.apply("Sigmoid"))


@case(F16, F32)
def transposed_result(g, dtype):
    g.output((product(g, dtype, 136, 72) + g.input(dtype, 72)).T * g.input(dtype, 136))


@case()
def result_in_both_orders(g):
    y = product(g, BF16, 67, 45).apply("Relu")
    g.output(y, y.T)


@case()
def result_split_into_heads(g):
    y = product(g, F16, 35, 72, batch=[2]) + g.input(F16, 72)
    g.output(y.reshape(2, 35, 3, 24).transpose(0, 2, 1, 3) * g.input(F16, 3, 1, 1))


@case()
def result_reshaped_across_rows(g):
    y = product(g, F16, 42, 55).reshape(33, 70)
    g.output((y + g.input(F16, 70)).apply("Tanh"))


@case()
def result_split_into_three(g):
    q, k, v = (product(g, F16, 50, 120) + g.input(F16, 120)).split([48, 35, 37], 1)
    g.output(q * 0.125, k.T, v)


@case()
def result_sliced(g):
    g.output(product(g, F16, 70, 90)[3:61, 5:80].apply("Relu"))


@case()
def result_strided_and_reversed(g):
    g.output(product(g, F32, 70, 90)[::-1, 1::3] + g.input(F32, 30))


@case(launches=2)
def halves_of_one_result_meet(g):
    gate, up = product(g, F16, 50, 96).split([48, 48], 1)
    g.output(gate * gate.apply("Sigmoid") * up)


@case(launches=2)
def result_meets_its_transpose(g):
    y = product(g, F16, 70, 70)
    g.output(y - y.T * 0.5)


@case(launches=2)
def result_is_broadcast(g):
    g.output(product(g, F16, 40, 48) * g.input(F16, 3, 1, 48))


@case(launches=2)
def result_is_concatenated(g):
    g.output(g.concat([g.input(F16, 40, 5), product(g, F16, 40, 48).apply("Relu")], 1))


@case(F16, F32, launches=2)
def two_products_meet(g, dtype):
    x = g.input(dtype, 67, 64)
    gate, up = (x @ g.input(dtype, 88, 64, scale=0.125).T for _ in range(2))
    g.output(gate * gate.apply("Sigmoid") * up)


@case(launches=2)
def products_of_different_depth_meet(g):
    g.output(product(g, BF16, 50, 44, 24) + product(g, BF16, 44, 50, 100).T)


@case(launches=2)
def feed_forward_block(g):
    g.vary(tokens=[50, 1, 129])
    x = g.input(F16, "tokens", 64)
    hidden = g.gelu(x @ g.input(F16, 128, 64, scale=0.125).T + g.input(F16, 128))
    g.output(hidden @ g.input(F16, 64, 128, scale=0.1).T + g.input(F16, 64) + x)


@case()
def nan_passes_through_an_epilogue(g):
    bias = g.random(F16, (40,))
    bias[[3, 39]] = np.nan
    y = product(g, F16, 33, 40) + g.given(F16, bias)
    g.output(y.apply("Relu"), g.op("Min", y, 0.5))


@case(F16, F32)
def functions_saturate_in_an_epilogue(g, dtype):
    """The product reaches several hundred, where an exponential inside them overflows."""
    y = g.input(dtype, 48, 32, scale=6) @ g.input(dtype, 32, 40, scale=6)
    # Sigmoid may flush a subnormal result, so it is checked in a sum.
    g.output(y.apply("Tanh"), y.apply("Sigmoid") + 1, g.gelu(y))


@case()
def cast_in_an_epilogue_rounds(g):
    y = product(g, F32, 40, 48)
    g.output(y.cast(F16).cast(F32))


@case(tensor_cores=False)
def epilogue_of_an_empty_sum(g):
    g.output((g.input(F16, 20, 0) @ g.input(F16, 0, 24) + g.input(F16, 24)).apply("Exp"))


@case(tensor_cores=False)
def gemm_of_no_depth_keeps_its_addend(g):
    g.output(g.gemm(g.input(F32, 0, 19), g.input(F32, 23, 0), g.input(F32, 19, 23), 2.0, 0.5))


@case(F16, F32)
def prologue_is_not_zero_at_zero(g, dtype):
    """Past the end of a ragged depth, both sides would add f(0) * g(0)."""
    a, b = g.input(dtype, 45, 37) + 1, g.input(dtype, 37, 40) - 2
    g.output(a @ b)


@case(launches=3)
def prologue_is_infinite_at_zero(g):
    a = g.input(F16, 45, 43, low=0.5, high=2).apply("Reciprocal")
    g.output(a @ g.input(F16, 40, 43, low=0.5, high=2).apply("Log").T)


@case(launches=3, schedule="split=3")
def prologue_on_a_split_ragged_depth(g):
    g.output(g.input(BF16, 40, 203).apply("Cos") @ (g.input(BF16, 203, 48) + 1))


@case(launches=3)
def prologue_on_a_dynamic_depth(g):
    g.vary(k=[64, 37, 1])
    g.output(g.input(F16, 40, "k").apply("Sigmoid") @ (g.input(F16, "k", 48) + 1))


@case()
def prologue_narrows(g):
    g.output(g.input(F32, 64, 72).cast(F16) @ g.input(F16, 72, 48))


@case()
def prologue_scales_rows_and_depth(g):
    a = g.input(F16, 72, 50).T * g.input(F16, 72) + g.input(F16, 50, 1)
    g.output(a @ g.input(F16, 72, 48))


@case()
def prologue_dequantises_weights(g):
    weights = g.input(I32, 48, 70, low=-8, high=8).cast(F16) * g.input(F16, 48, 1)
    g.output(g.input(F16, 40, 70) @ weights.T)


@case(launches=2)
def prologue_masks_away_nan(g):
    keep = g.random(BOOL, (45, 52))
    data = np.where(keep, g.random(F16, keep.shape), np.nan)
    a = g.where(g.given(BOOL, keep), g.given(F16, data), g.constant(F16, 0))
    g.output(a @ g.input(F16, 52, 40))


@case(launches=2)
def prologue_is_also_a_result(g):
    a = g.input(F16, 70, 44).apply("Relu")
    g.output(a, a @ g.input(F16, 44, 136))


@case(launches=3)
def operands_concatenated_along_depth(g):
    a = g.concat([g.input(F16, 45, 19), g.input(F16, 40, 45).T], 1)
    g.output(a @ g.concat([g.input(F16, 32, 48), g.input(F16, 27, 48)], 0))


@case(launches=3)
def operands_concatenated_along_rows_and_columns(g):
    a = g.concat([g.input(F32, 13, 40), g.input(F32, 30, 40)], 0)
    g.output(a @ g.concat([g.input(F32, 40, 24), g.input(F32, 40, 17)], 1))


def add_and_normalize(g, dtype, rows, columns):
    y = product(g, dtype, rows, columns, 512) + g.input(dtype, columns)
    y = y + g.input(dtype, rows, columns)
    g.output(y, layer_norm(y, g.input(dtype, columns), g.input(dtype, columns)))


@case(F16, F32, schedule="split=3", launches=2, splits_depth=True)
def norm_merges_a_split(g, dtype):
    add_and_normalize(g, dtype, 7, 100)


@case(schedule="split=4", launches=2, splits_depth=True)
def norm_merges_a_split_of_symbolic_rows(g):
    g.vary(n=[1, 40, 300])
    add_and_normalize(g, F16, "n", 64)


@case(schedule="split=2", launches=2, splits_depth=True)
def softmax_of_heads_merges_a_split(g):
    y = product(g, F32, 5, 96, 256)
    g.output(y.T, y[:, 8:40], softmax(y.reshape(5, 4, 24)))


@case(schedule="split=2", launches=3, splits_depth=True)
def sum_of_columns_leaves_a_split_to_its_merge(g):
    g.output(reduce("Sum", product(g, F32, 24, 40, 256), 0))


@case(schedule="split=2", launches=3, splits_depth=True)
def reduction_that_reads_twice_leaves_a_split_to_its_merge(g):
    y = product(g, F32, 24, 24, 256)
    g.output(reduce("Sum", y * y.T, 1))


@case(launches=None)
def unread_pieces_of_a_concat(g):
    """No element of the product, the sums or the other product reaches its reader."""
    first, y = g.input(F32, 2, 24), product(g, F32, 9, 24)
    sums = reduce("Sum", g.input(F32, 5, 24), 0)
    joined = g.concat([first, y, sums], 0)[:2]
    g.output(joined * 2, joined + product(g, F32, 2, 24, 40), softmax(joined))


@case_in(CASES, launches=21)
def concat_of_600_inputs(g):
    g.output(g.concat([g.input(F32, 3, 1 + piece % 3) for piece in range(600)], 1))


@case_in(CASES, launches=6)
def sum_of_600_inputs_after_a_product(g):
    total = g.input(F32, 5, 8) @ g.input(F32, 8, 8)
    for _ in range(600):
        total = total + g.input(F32, 5, 8)
    g.output(total)


@case_in(CASES, launches=3)
def chain_of_1200_ops(g):
    x = total = g.input(I32, 7, 9)
    for _ in range(600):
        total = x - total.apply("Abs")
    g.output(total)


@case_in(CASES, launches=40, max_artifact_bytes=2**19)
def value_reused_through_views_40_times(g):
    x = g.input(I32, 12, 12)
    for level in range(40):
        x = x.T * 3 + (x[:, ::-1] + level).apply("Abs")
    g.output(x)


@case_in(CASES, launches=80, max_artifact_bytes=2**18)
def value_reused_through_products_40_times(g):
    """Integers wrap, so the result is exact at any depth."""
    x = g.input(I32, 12, 12)
    for _ in range(40):
        x = x @ g.input(I32, 12, 12) + g.input(I32, 12, 12) @ x
    g.output(x)
