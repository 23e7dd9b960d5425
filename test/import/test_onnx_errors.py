"""A bad model or input gets one line that names the cause and the place."""

import random

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx_harness import assert_same, counting, invoke, parse, refusal, run

RELU = "(float[n,3] x) => (float[n,3] y) { y = Relu(x) }"
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n"


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "the file is empty"),
        (LFS_POINTER, "is a Git LFS pointer"),
        (b"not a model\n", "is damaged"),
        (parse(RELU).SerializeToString()[:30], "is damaged"),
        (parse(RELU, opset=12).SerializeToString(), "opset 12 is not supported"),
        (parse(RELU, opset=24).SerializeToString(), "opset 24 is not supported"),
    ],
    ids=["empty", "lfs", "text", "truncated", "old", "new"],
)
def test_bad_file(contents, message, tmp_path):
    line = refusal(tmp_path, contents)
    assert "model.onnx: " in line and message in line


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("Add(x, v)", "shapes [2, 3] and [4] do not broadcast"),
        ("Add(x, i)", "operand types differ: f32 and int64"),
        ("Add(x)", "takes 2 inputs, but has 1"),
        ("Add(x, absent)", "input 'absent' is not defined"),
        ("Add(x, y)", "the nodes form a cycle"),
        ('Max(x, "", x)', "input 1 cannot be left out"),
        ("Exp(i)", "input 'i' has type int64, but must hold floats"),
        ("MatMul(x, x)", "cannot multiply [2, 3] by [2, 3]"),
        ("Gemm(x, v)", "takes matrices"),
        ("Gemm<transB=1>(x, x, v)", "cannot broadcast [4] to [2, 2]"),
        ("Clip(x, v)", "the lower bound must be one value"),
        ("Cast(x)", "attribute 'to' is missing"),
        ("Cast<to=11>(x)", "unsupported type double"),
        ("Elu<alpha=1>(x)", "attribute 'alpha' must be a float"),
        ("Relu<slope=1>(x)", "attribute 'slope' is not supported"),
        ('Gelu<approximate="fast">(x)', "must be one of none, tanh"),
        ("Transpose<perm=[0,0]>(x)", "[0, 0] is not an order of the axes"),
        ("Concat<axis=2>(x, x)", "axis 2 is out of range for rank 2"),
        ("Concat<axis=0>(x, v)", "cannot join [2, 3] and [4]"),
        ("Reshape(x, five)", "cannot reshape [2, 3] to [5]"),
        ("Reshape(x, open)", "only one size can be -1"),
        ("Reshape(x, i)", "must follow from constants and input shapes"),
        ("ConstantOfShape(open)", "has a negative size"),
        ("ConstantOfShape(huge)", "has too many elements"),
        ("Squeeze(x, zero)", "cannot squeeze axis 0 of [2, 3]"),
        ("Unsqueeze(x, open)", "axis 3 is listed twice"),
        ("Slice(x, zero, five, zero, zero)", "a step is zero"),
        ("Slice(x, zero, open)", "needs one start, end and step"),
        ("Split(x, five)", "cannot split a size of 2"),
        ("Gather(x, five)", "index 5 is out of range for a size of 2"),
        ("Tile(x, five)", "needs a repeat count for each axis"),
        ("Pad(x, five)", "needs 4 pads, but has 1"),
        ("Range(zero, five, zero)", "the delta is zero"),
        ("DepthToSpace<blocksize=0>(x)", "cannot take a block size of 0"),
        ("ReduceSum(x, five)", "axis 5 is out of range for rank 2"),
        ("ReduceMax(x, open)", "axis 1 is listed twice"),
        ("ReduceMean(x, i)", "must follow from constants and input shapes"),
        ("ReduceLogSum(i)", "must hold floats"),
        ("ArgMax<axis=2>(x)", "axis 2 is out of range for rank 2"),
        ("Softmax<axis=-3>(x)", "axis -3 is out of range for rank 2"),
        ("LayerNormalization(x, v)", "cannot broadcast [4] to [2, 3]"),
        ("LayerNormalization(x, x, i)", "operand types differ: f32 and int64"),
        ("LayerNormalization<axis=2>(x, x)", "axis 2 is out of range for rank 2"),
        ("LayerNormalization<stash_type=7>(x, x)", "must name a float type"),
        ("RMSNormalization(x, i)", "must hold floats"),
        ("Trilu(v)", "takes matrices"),
        ("Trilu(x, open)", "the diagonal must be one value"),
        ("Attention(x, x, x)", "must all have rank 3 or all have rank 4"),
    ],
)
def test_bad_node(node, message, tmp_path):
    model = parse(f"""(float[2,3] x, float[4] v, int64[1] i) => (float[2,3] y)
        <int64[1] zero = {{0}}, int64[1] five = {{5}}, int64[2] open = {{-1, -1}},
         int64[2] huge = {{4611686018427387904, 4}}> {{ y = {node} }}""")
    model.graph.node[0].name = "culprit"
    line = refusal(tmp_path, model)
    assert f"{model.graph.node[0].op_type} node 'culprit': " in line and message in line


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("Attention(q, three, three)", "4 query heads cannot share 3 key heads evenly"),
        ("Attention(q, none, none)", "4 query heads cannot share 0 key heads evenly"),
        ("Attention(q, k, q)", "do not fit together"),
        ("Attention(q, narrow, k)", "do not fit together"),
        ("Attention(q, k, flat)", "must all have rank 3 or all have rank 4"),
        ("Attention(flat, flat, flat)", "attribute 'q_num_heads' is missing"),
        ("Attention<q_num_heads=3, kv_num_heads=1>(flat, flat, flat)", "is 3, which does not fit"),
        ("Attention<q_num_heads=0, kv_num_heads=1>(flat, flat, flat)", "is 0, which does not fit"),
        ("Attention<q_num_heads=2>(q, k, k)", "is 2, which does not fit"),
        ("Attention(q, k, k, flat)", "cannot broadcast [1, 5, 8]"),
        ('Attention(q, k, k, "", k)', "must be given together"),
        ('Attention(q, k, k, "", flat, flat)', "a cache must have rank 4"),
        ('Attention(q, k, k, "", three, three)', "cannot join"),
        ("Attention<qk_matmul_output_mode=4>(q, k, k)", "must be from 0 to 3"),
        ("ArgMax<axis=1>(none)", "the axis has no elements"),
    ],
)
def test_bad_attention_or_empty_axis(node, message, tmp_path):
    model = parse(f"""(float[1,4,5,8] q, float[1,2,6,8] k, float[1,3,6,8] three,
        float[1,0,6,8] none, float[1,2,6,4] narrow, float[1,5,8] flat) => (float[1,4,5,8] y)
        {{ y = {node} }}""")
    assert message in refusal(tmp_path, model)


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        ("(double[2] x) => (double[2] x) {}", "input 'x' has the unsupported type double"),
        ("(float[] x) => (float[] x) {}", "input 'x' has no declared shape"),
        ("(seq(float[2]) x) => (float[2] x) {}", "input 'x' is not a tensor"),
        ("(float[-5] x) => (float[2] x) {}", "input 'x' has a negative size"),
        ("(float[4294967296,4294967296] x) => (float[2] x) {}", "has too many elements"),
        (f"(float{[1] * 17} x) => (float[2] x) {{}}", "input 'x' has rank 17"),
        ("(float[2] x) => () {}", "the graph has no outputs"),
        ("(float[2] x) => (float[2] y) {}", "output 'y' is not defined"),
        ("(float[2] x) => (float[2] x, float[2] x) {}", "output 'x' is listed twice"),
        ("(float[2] x) => (float[2] x) { x = Relu(x) }", "'x' is defined twice"),
        ("(float[2] x) => (float[2] y) { y, z = Relu(x) }", "has 2 outputs, but gives 1"),
        ("(float[2] x) => (int32[2] y) { y = Relu(x) }", "declared as int32, but computes as f32"),
        ("(float[2] x) => (float[3] y) { y = Relu(x) }", "shape [3], but computes as [2]"),
        ("(float[n] x) => (float[n,1] y) { y = Relu(x) }", "shape [n, 1], but computes as [n]"),
        (
            "(float[2] x) => (float[2] y) { a = Det(x) b = Det(a) y = acme.Relu(b) }",
            "unsupported ops: Det (nodes 'a', 'b'), acme.Relu (node 'y')",
        ),
    ],
)
def test_bad_graph(graph, message, tmp_path):
    assert message in refusal(tmp_path, parse(graph))


@pytest.mark.parametrize(
    "inputs",
    [{}, {"x": counting(2, 4)}, {"x": counting(3)}, {"x": counting(2, 3, dtype=np.int32)}],
    ids=["missing", "size", "rank", "type"],
)
def test_bad_input(inputs, tmp_path):
    assert "input 'x'" in refusal(tmp_path, parse(RELU), inputs)


def test_fixing_an_unknown_dimension(tmp_path):
    line = refusal(tmp_path, parse(RELU), {"x": counting(2, 3)}, "--dim", "m=2")
    assert "no dimension 'm'; it has n" in line


def with_weights(**external):
    model = parse("(float[3] x) => (float[3] y) { y = Add(x, w) }")
    weights = model.graph.initializer.add()
    weights.CopyFrom(numpy_helper.from_array(counting(3), "w"))
    for key, value in external.items():
        weights.ClearField("raw_data")
        weights.data_location = onnx.TensorProto.EXTERNAL
        weights.external_data.add(key=key, value=str(value))
    return model


def test_weights_of_the_wrong_size(tmp_path):
    model = with_weights()
    model.graph.initializer[0].raw_data = bytes(8)
    assert "'w' has 8 bytes of data, but its shape needs 12" in refusal(tmp_path, model)


def test_external_data_is_read_at_its_offset(tmp_path):
    counting(5).tofile(tmp_path / "w.bin")
    model = with_weights(location="w.bin", offset=8, length=12)
    assert_same(run(tmp_path, model, {"x": counting(3)})[0], np.float32([2, 4, 6]))


@pytest.mark.parametrize("location", ["poids é/w.bin", "./poids é/../link.bin"])
def test_external_data_may_lie_anywhere_inside_the_folder(location, tmp_path):
    (tmp_path / "real/poids é").mkdir(parents=True)
    counting(3).tofile(tmp_path / "real/poids é/w.bin")
    (tmp_path / "real/link.bin").symlink_to("poids é/w.bin")
    (tmp_path / "linked").symlink_to("real")
    (y,) = run(tmp_path / "linked", with_weights(location=location), {"x": counting(3)})
    assert_same(y, np.float32([0, 2, 4]))


@pytest.mark.parametrize(
    ("external", "message"),
    [
        ({"location": "absent.bin"}, "'absent.bin', which is missing; copy it into "),
        ({"location": "../outside.bin"}, "is outside the model's folder"),
        ({"location": "link.bin"}, "is outside the model's folder"),
        ({"location": "inner/../../outside.bin"}, "is outside the model's folder"),
        ({"location": "up/outside.bin"}, "is outside the model's folder; put the file itself"),
        ({"location": "up/model-two/w.bin"}, "is outside the model's folder"),
        ({"location": "{tmp}/outside.bin"}, "is outside the model's folder"),
        ({"location": "."}, "is not a file"),
        ({"location": "pointer.bin"}, "is a Git LFS pointer"),
        ({"location": "w.bin", "offset": 4}, "has 12 bytes, too few for 12 at offset 4"),
        ({"location": "w.bin", "offset": -4}, "bad external data offset '-4'"),
        ({"location": "w.bin", "length": 8}, "has 8 bytes of data"),
    ],
)
def test_bad_external_data(external, message, tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    counting(3).tofile(tmp_path / "outside.bin")
    counting(3).tofile(folder / "w.bin")
    (folder / "link.bin").symlink_to(tmp_path / "outside.bin")
    (folder / "pointer.bin").write_bytes(LFS_POINTER)
    (folder / "inner").mkdir()
    (folder / "up").symlink_to("..")
    (tmp_path / "model-two").mkdir()
    counting(3).tofile(tmp_path / "model-two/w.bin")
    location = external["location"].format(tmp=tmp_path)
    line = refusal(folder, with_weights(**external | {"location": location}))
    assert "initializer 'w'" in line and message in line


def test_a_changed_byte_never_crashes(tmp_path):
    intact = parse("""(float[n,4] x) => (float[?,?] y)
        <int64[1] a = {1}, int64[1] b = {-1}, int64[4] pads = {1, 0, 0, 1}> {
        s = Shape(x) h = Slice(s, a, s) shape = Concat<axis=0>(b, a) r = Reshape(x, shape)
        p = Pad(r, pads) u, v = Split<axis=1, num_outputs=2>(p) y = Gemm<transB=1>(u, v) }""")
    intact.graph.node[1].input[2] = "b"
    inputs = {"x": counting(2, 4)}
    assert run(tmp_path, intact, inputs)[0].shape == (9, 9)
    generator = random.Random(0)
    for _ in range(100):
        damaged = bytearray(intact.SerializeToString())
        damaged[generator.randrange(len(damaged))] ^= 1 << generator.randrange(8)
        result = invoke(tmp_path, bytes(damaged), inputs, [])
        assert result.returncode in (0, 1), result.stderr
