"""Symbolic dimensions, and the integer arithmetic that exporters spell shapes with."""

import itertools

import numpy as np
import pytest
from onnx_harness import assert_same, counting, parse, refusal, run

CONSTANTS = """<int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64[1] c0 = {0},
    int64[1] c1 = {1}, int64[1] c2 = {2}, int64[1] last = {-1},
    int64[1] end = {9223372036854775807}>"""


def build(signature, body):
    return parse(f"{signature} {CONSTANTS} {{ {body} }}")


@pytest.mark.parametrize(("batch", "tokens"), [(1, 1), (2, 5), (3, 0)])
def test_splitting_heads(batch, tokens, tmp_path):
    model = build(
        "(float[b,t,6] x) => (float[b,2,t,3] y)",
        """s = Shape(x) b = Gather(s, zero) bs = Unsqueeze(b, c0) ts = Slice(s, c1, c2)
           shape = Concat<axis=0>(bs, ts, c2, last) heads = Reshape(x, shape)
           y = Transpose<perm=[0,2,1,3]>(heads)""",
    )
    x = counting(batch, tokens, 6)
    (y,) = run(tmp_path, model, {"x": x})
    assert_same(y, x.reshape(batch, tokens, 2, 3).transpose(0, 2, 1, 3))


def test_expand_that_keeps_a_size(tmp_path):
    model = build(
        "(float[n,1] x, float[m] like) => (float[n,m] y)",
        """s = Shape(like) asked = Concat<axis=0>(last, s) rank = Shape(asked)
           ones = ConstantOfShape<value=int64[1]{1}>(rank) minus = Mul(ones, last)
           keeps = Equal(asked, minus) shape = Where(keeps, ones, asked) y = Expand(x, shape)""",
    )
    (y,) = run(tmp_path, model, {"x": counting(3, 1), "like": counting(4)})
    assert_same(y, np.broadcast_to(counting(3, 1), (3, 4)))


def test_causal_mask_from_ranges(tmp_path):
    model = build(
        "(float[past] p, float[new] x) => (bool[new,total] y)",
        """past = Size(p) new = Size(x) total = Add(past, new)
           rows = Range(past, total, one) columns = Range(zero, total, one)
           tall = Unsqueeze(rows, c1) y = LessOrEqual(columns, tall)""",
    )
    (y,) = run(tmp_path, model, {"p": counting(2), "x": counting(3)})
    assert_same(y, np.tri(3, 5, 2, dtype=bool))


@pytest.mark.parametrize("size", [1, 7, 8])
def test_sizes_as_data(size, tmp_path):
    model = build(
        "(float[n,3] x) => (float[2] scale, int64[2] half, int64[2] rest, bool[2] single)",
        """s = Shape(x) real = Cast<to=1>(s) scale = Sqrt(real) below = Sub(two, s)
           half = Div(below, two) rest = Mod(below, two) single = Equal(s, one)""",
    )
    scale, half, rest, single = run(tmp_path, model, {"x": counting(size, 3)})
    shape = np.int64([size, 3])
    assert_same(scale, np.sqrt(shape.astype(np.float32)))
    assert_same(half, ((2 - shape) / 2).astype(np.int64))
    assert_same(rest, (2 - shape) % 2)
    assert_same(single, shape == 1)


@pytest.mark.parametrize("size", [0, 1, 2, 5])
def test_slices_of_a_symbolic_axis(size, tmp_path):
    bounds = [-(2**63), -3, -1, 0, 1, 4, 2**63 - 1]
    slices = list(itertools.product(bounds, bounds, [-2, -1, 1, 3]))
    outputs = ", ".join(f"float[?] y{i}" for i in range(len(slices)))
    body = " ".join(
        f"""a{i} = Constant<value_ints=[{start}]>() b{i} = Constant<value_ints=[{end}]>()
            s{i} = Constant<value_ints=[{step}]>() y{i} = Slice(x, a{i}, b{i}, c0, s{i})"""
        for i, (start, end, step) in enumerate(slices)
    )
    x = counting(size)
    results = run(tmp_path, build(f"(float[n] x) => ({outputs})", body), {"x": x})
    for y, (start, end, step) in zip(results, slices, strict=True):
        # Unlike Python, ONNX moves a start that is before the axis onto it.
        assert_same(y, x[(0 if start < -size else start) : end : step])


def test_neighbours_and_the_last_element_broadcast(tmp_path):
    model = build(
        "(float[n] x) => (float[?] steps, float[n] y)",
        """later = Slice(x, c1, end) earlier = Slice(x, c0, last) steps = Sub(later, earlier)
           final = Slice(x, last, end) y = Sub(x, final)""",
    )
    x = counting(5) ** 2
    steps, y = run(tmp_path, model, {"x": x})
    assert_same(steps, np.diff(x))
    assert_same(y, x - x[-1])


def test_a_table_of_positions_bounds_the_length(tmp_path):
    model = build(
        "(float[n] x, float[4] table) => (float[n] y)",
        "s = Shape(x) used = Slice(table, c0, s) y = Add(x, used)",
    )
    assert_same(run(tmp_path, model, {"x": counting(3), "table": counting(4)})[0], 2 * counting(3))
    assert "n le 4" in refusal(tmp_path, model, {"x": counting(5), "table": counting(4)})


def test_a_reshape_requires_its_sizes_to_divide(tmp_path):
    model = build(
        "(float[n] x) => (float[?,2] y)", "shape = Concat<axis=0>(last, c2) y = Reshape(x, shape)"
    )
    assert_same(run(tmp_path, model, {"x": counting(6)})[0], counting(3, 2))
    assert "n is 7" in refusal(tmp_path, model, {"x": counting(7)})


def test_split_pad_tile_and_gather(tmp_path):
    model = build(
        "(float[n] x) => (float[?] y)",
        """a, b = Split<num_outputs=2>(x) pads = Concat<axis=0>(c1, c2)
           padded = Pad<mode="reflect">(a, pads) s = Shape(b) tiled = Tile(b, s)
           ends = Concat<axis=0>(last, c0) picked = Gather(x, ends)
           y = Concat<axis=0>(padded, tiled, picked)""",
    )
    x = counting(7)
    expected = np.concatenate([np.pad(x[:4], (1, 2), "reflect"), np.tile(x[4:], 3), x[[-1, 0]]])
    assert_same(run(tmp_path, model, {"x": x})[0], expected)


@pytest.mark.parametrize("second", ["m", "?", "3"])
def test_sizes_that_must_be_equal_are_checked(second, tmp_path):
    model = build(f"(float[n] a, float[{second}] b) => (float[n] y)", "y = Add(b, a)")
    assert_same(run(tmp_path, model, {"a": counting(3), "b": counting(3)})[0], 2 * counting(3))
    message = refusal(tmp_path, model, {"a": counting(4), "b": counting(3)})
    assert "input '" in message and "4" in message


def test_a_mask_that_spans_the_cache_and_the_new_tokens(tmp_path):
    model = build(
        "(float[past] p, float[new] x, float[total] mask) => (float[total] y)",
        "all = Concat<axis=0>(p, x) y = Mul(all, mask)",
    )
    inputs = {"p": counting(2), "x": counting(1), "mask": counting(3)}
    assert_same(run(tmp_path, model, inputs)[0], np.float32([0, 1, 0]))
    assert "total is 4" in refusal(tmp_path, model, {**inputs, "mask": counting(4)})


def test_a_dimension_fixed_at_one_broadcasts(tmp_path):
    model = build("(float[?] a, float[m] b) => (float[m] y)", "y = Add(a, b)")
    (y,) = run(tmp_path, model, {"a": np.float32([5]), "b": counting(3)}, "--dim", "a_dim0=1")
    assert_same(y, counting(3) + 5)


def test_equal_sizes_are_found_in_any_order(tmp_path):
    model = build(
        "(float[?] a, float[?] b, float[?] c, float[3] d, float[?] e) => (float[?] y)",
        "ab = Add(a, b) ce = Add(e, c) cd = Add(ce, d) y = Add(cd, ab)",
    )
    inputs = dict.fromkeys("abcde", counting(3))
    assert_same(run(tmp_path, model, inputs)[0], 5 * counting(3))
    assert "input 'a'" in refusal(tmp_path, model, inputs | {"a": counting(4), "b": counting(4)})


def test_sizes_that_cannot_all_be_equal(tmp_path):
    model = build(
        "(float[n] a, float[m] b, float[3] c, float[4] d) => (float[?] y, float[?] z)",
        "ab = Add(a, b) y = Add(ab, c) z = Add(b, d)",
    )
    assert "Add node 'z'" in refusal(tmp_path, model)


@pytest.mark.parametrize("size", [0, 1, 2, 7])
@pytest.mark.parametrize(
    ("first", "second", "move"),
    [
        ("c1, end", "c0, c1", lambda x: [x[1:], x[:1]]),
        ("last, end", "c0, last", lambda x: [x[-1:], x[:-1]]),
        ("c0, end, c0, c2", "c1, end, c0, c2", lambda x: [x[::2], x[1::2]]),
    ],
    ids=["left", "right", "halves"],
)
def test_rejoined_slices_keep_their_length(first, second, move, size, tmp_path):
    depth = 12
    layers = [
        f"a{i} = Slice(x{i}, {first}) b{i} = Slice(x{i}, {second}) "
        f"x{i + 1} = Concat<axis=0>(a{i}, b{i})"
        for i in range(depth)
    ]
    model = build(f"(float[n] x0) => (float[?] x{depth})", " ".join(layers))
    expected = counting(size)
    for _ in range(depth):
        expected = np.concatenate(move(expected))
    assert_same(run(tmp_path, model, {"x0": counting(size)})[0], expected)


@pytest.mark.parametrize("size", [0, 1, 2, 7])
def test_slices_whose_lengths_add_up_only_at_large_sizes(size, tmp_path):
    model = build(
        "(float[n] x) => (float[?] y)",
        "a = Slice(x, c2, end) b = Slice(x, c0, c1) y = Concat<axis=0>(a, b, b)",
    )
    x = counting(size)
    assert_same(run(tmp_path, model, {"x": x})[0], np.concatenate([x[2:], x[:1], x[:1]]))
