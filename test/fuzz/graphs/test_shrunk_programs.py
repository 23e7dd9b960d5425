"""Small graphs of the kinds that random ones have shown to be easy to get wrong."""

import graph_nodes as ops
import numpy as np
import pytest
from graph_program import Program
from graph_trial import run_trial


@pytest.fixture(params=["sm_80", "sm_90a"])
def check(request, tmp_path):
    def run(*outputs, **flags):
        flags = {f"--{name}": value for name, value in flags.items()}
        outcome = run_trial(Program(outputs, target=request.param, flags=flags), tmp_path)
        assert outcome.program.flags == flags
        assert outcome.telling_elements >= 0.5 * outcome.elements

    return run


def normal(type, *shape, scale=1.0):
    return ops.given(type, shape, [np.random.default_rng(shape).normal(0, scale, shape)])


def attention(scores, values, *factors, **options):
    return ops.weighted_sum("attention", values.type, scores, values, *factors, **options)


def softmax(x):
    terms = (x - ops.reduce("max", x, -1)).apply("exp")
    return terms / ops.reduce("sum", terms, -1)


def positive_queries_and_an_infinite_key():
    keys = np.random.default_rng(0).normal(size=(8, 40))
    keys[3, 5] = -np.inf
    return normal("f32", 24, 8).apply("abs") + 1, ops.given("f32", keys.shape, [keys])


def test_f32_attention_gives_no_weight_to_a_key_of_minus_infinity(check):
    q, k = positive_queries_and_an_infinite_key()
    check(softmax(q @ k) @ normal("f32", 40, 16))


def test_f32_chained_matmul_gives_no_weight_to_a_key_of_minus_infinity(check):
    q, k = positive_queries_and_an_infinite_key()
    check((q @ k).apply("exp") @ normal("f32", 40, 16))


def test_split_product_is_merged_though_its_reader_is_empty(check):
    product = normal("f32", 4, 96) @ normal("f32", 96, 8)
    nothing = ops.slice_axis(ops.reduce("sum", product, 1), 1, 0, 0)
    check(nothing, product, schedule="split=3")


@pytest.mark.parametrize("zero", [None, "masked"])
@pytest.mark.parametrize("schedule", ["split=1", "split=2"])
def test_attention_that_sees_no_key(check, zero, schedule):
    scores = ops.matmul(normal("f16", 17, 72), normal("f16", 72, 127), "f32")
    check(
        attention(scores + -np.inf, normal("f16", 127, 64), zero=zero, first=-70, last=-3),
        schedule=schedule,
    )


@pytest.mark.parametrize("kind", ["attention", "chained_matmul"])
@pytest.mark.parametrize("window", [{}, {"first": -1, "last": 5}], ids=["whole", "window"])
def test_a_weighted_sum_of_no_keys(check, kind, window):
    weights = normal("f16", 32, 64) @ normal("f16", 64, 0)
    options = window | ({"zero": "masked"} if kind == "attention" else {})
    check(ops.weighted_sum(kind, "f16", weights, normal("f16", 0, 64), **options))


def unstreamable_scores(kind):
    product = ops.matmul(normal("f16", 24, 16), normal("f16", 16, 40), "f32")
    return {
        "folded": ops.select(ops.constant("i1", False), product, 0.5),
        "given": normal("f32", 24, 40),
        "deep": ops.matmul(normal("f16", 24, 300), normal("f16", 300, 40, scale=0.05), "f32"),
        "keyless": ops.slice_axis(product, 1, 0, 0),
    }[kind]


@pytest.mark.parametrize("zero", [None, "masked", "invalid"])
@pytest.mark.parametrize("kind", ["folded", "given", "deep", "keyless"])
def test_attention_that_cannot_stream(check, kind, zero):
    scores = unstreamable_scores(kind)
    values, factors = normal("f16", scores.shape[1], 8), normal("f32", *scores.shape)
    result = attention(scores, values, factors, first=-9, last=-2, zero=zero)
    check(result, *(ops.softmax_statistic(combiner, result) for combiner in ("max", "sum")))


def test_chained_matmul_that_cannot_stream(check):
    weights, values = normal("f16", 24, 40), normal("f16", 40, 300)
    check(ops.weighted_sum("chained_matmul", "f32", weights, values, first=-9, last=3))


def test_attention_whose_queries_are_exponentials_of_a_product(check):
    queries = (normal("f32", 48, 16) @ normal("f32", 16, 8, scale=0.1)).apply("exp")
    check(softmax(queries @ normal("f32", 8, 33)) @ normal("f32", 33, 8))


@pytest.mark.parametrize("type", ["f8E4M3FN", "f8E5M2"])
def test_attention_whose_scores_pass_through_fp8(check, type):
    product = normal("f32", 32, 16) @ normal("f32", 16, 32, scale=0.25)
    check(attention(ops.cast(ops.cast(product, type), "f32"), normal("f32", 32, 8)))


def rounded_scores(type):
    return ops.cast((normal(type, 7, 16) @ normal(type, 16, 200, scale=0.25)).T / 3, "f32")


@pytest.mark.parametrize("type", ["f16", "bf16"])
def test_gradient_of_a_maximum_of_recomputed_scores(check, type):
    scores = rounded_scores(type)
    weighted = ops.cast(scores.apply("exp"), type) @ normal(type, 7, 8, scale=0.01)
    check(weighted, ops.reduce("max", scores, 1), grad=None)


@pytest.mark.parametrize("type", ["f16", "bf16"])
@pytest.mark.parametrize("predicate", ["eq", "ge"])
def test_some_score_equals_the_maximum_that_attention_also_finds(check, type, predicate):
    scores = rounded_scores(type)
    is_greatest = ops.compare(predicate, scores, ops.reduce("max", scores, 1))
    check(ops.cast(softmax(scores), type) @ normal(type, 7, 8), is_greatest)


@pytest.mark.parametrize("is_widened", [False, True])
@pytest.mark.parametrize("predicate", ["eq", "ge"])
def test_some_element_equals_a_maximum_from_another_kernel(check, predicate, is_widened):
    x = normal("f16", 40, 50) * 1.3
    x = ops.cast(x, "f32") if is_widened else x
    check(*(ops.compare(predicate, x, ops.reduce("max", x, axis)) for axis in (0, 1)), x)
    long = normal("f16", 2, 200000) * 1.3
    long = ops.cast(long, "f32") if is_widened else long
    check(ops.compare(predicate, long, ops.reduce("max", long, 1)))


@pytest.mark.parametrize("type", ["f32", "f16"])
@pytest.mark.parametrize("is_deferred", [False, True])
@pytest.mark.parametrize("part", ["shifted", "terms", "total", "weights"])
def test_a_cast_within_softmax_rounds(check, part, is_deferred, type):
    def step(name, x):
        return ops.cast(ops.cast(x, "bf16"), "f32") if name == part else x

    def weigh(weights):
        return ops.cast(ops.cast(step("weights", weights), type) @ normal(type, 24, 8), "f32")

    scores = normal("f32", 32, 16) @ normal("f32", 16, 24, scale=0.5)
    terms = step("terms", step("shifted", scores - ops.reduce("max", scores, -1)).apply("exp"))
    total = step("total", ops.reduce("sum", terms, -1))
    check(weigh(terms) / total if is_deferred else weigh(terms / total))


def test_shifted_scores_are_rounded_even_to_the_type_of_the_values(check):
    scores = normal("f32", 32, 16) @ normal("f32", 16, 32)
    shifted = ops.cast(ops.cast(scores - ops.reduce("max", scores, -1), "bf16"), "f32")
    terms = shifted.apply("exp")
    weights = ops.cast(terms / ops.reduce("sum", terms, -1), "bf16")
    check(weights @ ops.given("bf16", (32, 32), [np.eye(32)]))
