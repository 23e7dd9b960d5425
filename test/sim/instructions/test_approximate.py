"""Approximate instructions are as wrong as the manual allows, and no more."""

import numpy as np
import pytest
from cuda_driver import Driver
from ml_dtypes import bfloat16
from ptx_probe import in_new_process, probe

COUNT = 1 << 14
NUMERATOR = 1.75


def ulps(count):
    return lambda x, y: count * np.spacing(np.abs(y).astype(np.float32)).astype(np.float64)


def relative(exponent):
    return lambda x, y: 2.0**exponent * np.abs(y)


def absolute(exponent):
    return lambda x, y: np.full(y.shape, 2.0**exponent)


def rounded_exp2(x):
    return np.exp2(x).astype(np.float32).astype(np.float64)


def evenly(low, high):
    return np.linspace(low, high, COUNT)


def every_magnitude(low, high):
    return np.exp2(evenly(low, high))


# The instruction, its operands, the true function and the bound.
CASES = {
    "ex2": ("ex2.approx.f32", evenly(-148, 127.9), rounded_exp2, ulps(2)),
    "lg2 near 1": ("lg2.approx.f32", evenly(0.501, 1.999), np.log2, absolute(-22)),
    "lg2": ("lg2.approx.f32", every_magnitude(-149, -1), np.log2, relative(-22)),
    "sin": ("sin.approx.f32", evenly(-6.28, 6.28), np.sin, absolute(-20.5)),
    "cos": ("cos.approx.f32", evenly(7, 314), np.cos, absolute(-14.7)),
    "tanh": ("tanh.approx.f32", evenly(-12, 12), np.tanh, relative(-11)),
    "rcp": ("rcp.approx.f32", -every_magnitude(-127, 127), np.reciprocal, ulps(1)),
    "sqrt": ("sqrt.approx.f32", every_magnitude(-149, 127), np.sqrt, relative(-23)),
    "rsqrt": ("rsqrt.approx.f32", every_magnitude(-149, 127), lambda x: x**-0.5, relative(-22.9)),
    "div": ("div.approx.f32", every_magnitude(-126, 126), lambda x: NUMERATOR / x, ulps(2)),
    "div.full": ("div.full.f32", every_magnitude(-126, 127.9), lambda x: NUMERATOR / x, ulps(2)),
    "ex2 f16": ("ex2.approx.f16", evenly(-14, 15), np.exp2, relative(-9.9)),
    "ex2 bf16": ("ex2.approx.ftz.bf16", evenly(-120, 120), np.exp2, relative(-7)),
    "tanh f16": ("tanh.approx.f16", evenly(-5, 5), np.tanh, absolute(-10.987)),
    "tanh bf16": ("tanh.approx.bf16", evenly(-5, 5), np.tanh, absolute(-8)),
}


def evaluate(gpu, opcode, values):
    """Returns the operands as the instruction saw them, and its results."""
    dtype = {"f32": np.float32, "f16": np.float16, "bf16": bfloat16}[opcode.split(".")[-1]]
    operands = values.astype(dtype)
    size, register = (4, "%r1") if dtype == np.float32 else (2, "%h1")
    sources = f"{NUMERATOR}, {register}" if opcode.startswith("div") else register
    body = f"""mov.u32 %r0, %ctaid.x; mad.lo.u32 %r0, %r0, 256, %t;
               mad.wide.u32 %rd0, %r0, {size}, %in; ld.global.b{8 * size} {register}, [%rd0];
               {opcode} {register}, {sources};
               mad.wide.u32 %rd0, %r0, {size}, %out; st.global.b{8 * size} [%rd0], {register};"""
    results = np.zeros_like(operands)
    kernel = gpu.function(probe(body, target="sm_90"))
    gpu.run(kernel, [results, operands], grid=len(values) // 256, block=256)
    return operands.astype(np.float64), results.astype(np.float64)


@pytest.mark.parametrize("name", CASES)
def test_errors_reach_the_bound_on_both_sides(newest_gpu, name):
    opcode, values, function, bound = CASES[name]
    x, results = evaluate(newest_gpu, opcode, values)
    share_of_bound = (results - function(x)) / bound(x, function(x))
    assert -1 <= share_of_bound.min() < -0.95
    assert 0.95 < share_of_bound.max() <= 1


def all_results():
    with Driver("sm_90") as gpu:
        return [evaluate(gpu, opcode, values)[1].tobytes() for opcode, values, *_ in CASES.values()]


def test_only_the_seed_changes_the_errors():
    def results(**settings):
        environment = {f"TILEFUSE_SIM_{name}": value for name, value in settings.items()}
        return in_new_process(all_results, environment=environment)

    first = results(SEED="5")
    assert results(SEED="5", AVX2="off", CHECKS="off") == first
    assert all(a != b for a, b in zip(first, results(SEED="6"), strict=True))


def test_an_operand_has_the_same_error_in_every_thread(newest_gpu):
    _, results = evaluate(newest_gpu, "tanh.approx.f32", np.full(1024, 0.3))
    assert len(set(results)) == 1
