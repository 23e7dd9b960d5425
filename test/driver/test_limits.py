"""Each limit of docs/limits.md holds at its edge, and is named just past it in little memory."""

import json
import os
import resource
import struct
import zipfile
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from driver_support import IS_SANITIZED, fail, save_identity, save_model, save_sum, succeed, tensor
from onnx import helper

EMIT = ["--emit", "graph"]
TRILLION = 10**12
MEMORY = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")


def within(megabytes=128):
    """Past these, the tool is killed or says only that it is out of memory."""

    def limit():
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
        if not IS_SANITIZED:
            resource.setrlimit(resource.RLIMIT_DATA, (megabytes << 20, megabytes << 20))

    return {"preexec_fn": limit}


def accept(model):
    return succeed("compile", model, *EMIT).stdout


def refuse(model, *flags, megabytes=128):
    return fail("compile", model, *EMIT, *flags, **within(megabytes))


def save_onnx(text):
    header = '<ir_version: 10, opset_import: ["": 23]> main '
    onnx.save(onnx.parser.parse_model(header + text), "model.onnx")
    return "model.onnx"


def save_text(text):
    Path("model.mlir").write_text(text)
    return "model.mlir"


def save_text_identity(shape):
    own = f"tensor<{''.join(f'{size}x' for size in shape)}f32>"
    return save_text(f"func.func @main(%x: {own}) -> {own} {{ return %x : {own} }}")


def save_aten(*shapes, note=""):
    """The identity on the last of the inputs."""
    inputs = [{"name": f"x{i}", "dtype": "float32", "shape": s} for i, s in enumerate(shapes)]
    text = json.dumps({"inputs": inputs, "nodes": [], "outputs": [inputs[-1]["name"]]})
    return save_text(text[:-1] + (f', "note": {note}}}' if note else "}"))


def save_onnx_result(shape):
    """A result of this shape, where no input has it."""
    sizes = ",".join(map(str, shape))
    return save_onnx(f"""(float x) => (float[{sizes}] y)
        <int64[{len(shape)}] s = {{{sizes}}}> {{ y = Expand(x, s) }}""")


#
# Shapes
#

every_importer = pytest.mark.parametrize(
    "save", [save_identity, save_onnx_result, save_text_identity, save_aten]
)


@every_importer
def test_rank(save):
    assert f"tensor<{'2x' * 16}f32>" in accept(save([2] * 16))
    assert "has rank 17, which is over the limit of 16" in refuse(save([2] * 17))


@every_importer
def test_elements(save):
    assert f"tensor<{2**24}x{2**24}xf32>" in accept(save([2**24, 2**24]))
    # The last two wrap to 0 and to 4 in 64 bits.
    for shape in ([2**24, 2**24 + 1], [2**32, 2**32], [2**62 + 1, 4]):
        assert f"too many elements in its shape {shape}; the limit is 2^48" in refuse(save(shape))


SQUARE = "tensor<?x?xf32, #graph.dims<n, n>>"


@pytest.mark.parametrize(
    "save",
    [
        lambda: save_identity(["n", "n"]),
        lambda: save_text(f"func.func @f(%x: {SQUARE}) -> {SQUARE} {{ return %x : {SQUARE} }}"),
    ],
)
def test_fixed_dimensions(save):
    assert f"{2**24}x{2**24}" in succeed("compile", save(), *EMIT, "--dim", f"n={2**24}").stdout
    assert "the limit is 2^48" in refuse(save(), "--dim", f"n={2**24 + 1}")


def test_a_symbolic_dimension():
    assert f"{2**31 - 1}xf32" in succeed("compile", save_sum(), *EMIT, "--dim=n=2147483647").stdout
    assert "from 0 to 2147483647" in fail(
        "compile", save_sum(), *EMIT, "--dim=n=2147483648", status=2
    )


#
# Formulas
#


def save_joined(count):
    """The result's size is a sum of `count` symbols."""
    inputs = [tensor(f"x{number}", [f"n{number}"]) for number in range(count)]
    node = helper.make_node("Concat", [value.name for value in inputs], ["y"], axis=0)
    return save_model([node], inputs, [tensor("y", [None])])


def save_broadcast(*sizes):
    own = f"tensor<{'?x' * len(sizes)}f32, #graph.dims<{', '.join(sizes)}>>"
    return save_text(f"""!t = {own}
        func.func @f(%n: tensor<?xf32, #graph.dims<n>>, %x: tensor<f32>) -> !t
        {{ %y = graph.broadcast %x : tensor<f32> -> !t return %y : !t }}""")


def test_the_formula_of_a_size():
    assert "n * " * 1023 in accept(save_broadcast("n * " * 1024 + "1"))
    for save in (lambda: save_broadcast("n * " * 1025 + "1"), lambda: save_joined(1025)):
        assert "over the limit of 1024 symbols and operations" in refuse(save())


def test_the_terms_of_a_product_of_sizes():
    assert "n + 1" in accept(save_broadcast(*["n + 1"] * 12))
    assert "product is over the limit of 4096 terms" in refuse(save_broadcast(*["n + 1"] * 13))


def save_with_alias(definitions):
    own = "tensor<f32>"
    return save_text(f"{definitions}\nfunc.func @f(%x: {own}) -> {own} {{ return %x : {own} }}")


TOO_LONG = "a formula is over the limit of 2048 symbols and operations"


def test_a_formula_in_graph_text():
    def save(formula):
        return save_with_alias(f"#a = #graph.dims<{formula}>")

    accept(save(" * ".join(["n"] * 2048)))
    assert TOO_LONG in refuse(save(" * ".join(["n"] * 2049)))
    # One doubles its terms with each factor, and the other nests with no bracket.
    assert TOO_LONG in refuse(save(" * ".join(f"(a{i} + b{i})" for i in range(64))))
    assert TOO_LONG in refuse(save("n" + "".join(f" mod a{i}" for i in range(100_000))))


def test_a_formula_among_aten_ops():
    def save(factors):
        size = 1
        for number in range(factors):
            size = ["*", size, ["+", f"n{number}", 1]]
        return save_aten(*([f"n{number}"] for number in range(factors)), [size])

    assert "n0 * n1 * n2 * n3" in accept(save(4))
    assert TOO_LONG in refuse(save(64))


#
# Nesting
#


def test_brackets():
    accept(save_with_alias("#a = " + "[" * 200 + "]" * 200))
    assert "nested over 200 deep" in refuse(save_with_alias("#a = " + "[" * 201 + "]" * 201))
    # The lexer skips null bytes.
    signs = "#a = #graph.dims<" + "-\0" * 1_000_000
    assert "nested over 200 deep" in refuse(save_with_alias(signs))


@pytest.mark.parametrize(("first", "form"), [("#a0 = 1", "[{}]"), ("!a0 = f32", "tuple<{}>")])
def test_aliases_of_aliases(first, form):
    def save(depth, uses):
        sign = first[0]
        lines = [
            f"{sign}a{i + 1} = " + form.format(", ".join([f"{sign}a{i}"] * uses))
            for i in range(depth)
        ]
        return save_with_alias("\n".join([first, *lines]))

    accept(save(depth=200, uses=1))
    assert "model.mlir:202:" in (message := refuse(save(depth=201, uses=1)))
    assert "nested over 200 deep" in message
    accept(save(depth=15, uses=2))
    assert "an alias expands to over 65536 others" in refuse(save(depth=16, uses=2))


def test_a_function_may_use_an_alias_any_number_of_times():
    ops = "".join(f"%v{i + 1} = graph.neg %v{i} : !t loc(#l15)\n" for i in range(3))
    places = "".join(f"#l{i + 1} = loc(callsite(#l{i} at #l{i}))\n" for i in range(15))
    text = f"#l0 = loc(unknown)\n{places}!t = tensor<f32>\n"
    accept(save_text(f"{text}func.func @f(%v0: !t) -> !t {{ {ops} return %v3 : !t }}"))


def test_result_numbers():
    def save(*uses):
        ops = "".join(f"%v{i} = graph.neg {use} : !t\n" for i, use in enumerate(uses))
        return save_text(f"!t = tensor<f32>\nfunc.func @f(%x: !t) -> !t {{ {ops} return %x : !t }}")

    too_many = "the result numbers add up to over 1048576"
    accept(save("%x#0"))
    assert "undeclared SSA value" in refuse(save(*[f"%y#{2**20}"] * 2))
    assert too_many in refuse(save(f"%y#{2**20 + 1}"))
    assert too_many in refuse(save(f"%x // far\n #{2**28}"))
    assert too_many in refuse(save(*(f"%y{i}#{2**19}" for i in range(1000))))


def test_json():
    accept(save_aten([2], note="[" * 255 + "]" * 255))
    assert "nested over 256 deep" in refuse(save_aten([2], note="[" * 256 + "]" * 256))
    assert "nested over 256 deep" in refuse(save_aten([2], note='["]",' * 1_000_000))


def save_calls(depth, calls, last=None):
    """Each of `depth` functions calls the next `calls` times, and the last holds one node."""
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("own", 1)]
    functions = []
    for level in range(depth):
        nodes = [
            helper.make_node(f"f{level + 1}", [f"v{i}"], [f"v{i + 1}"], domain="own")
            for i in range(calls)
        ]
        if level == depth - 1:
            nodes = [last or helper.make_node("Exp", ["v0"], ["v1"])]
        ports = ["v0"], [f"v{len(nodes)}"]
        functions.append(helper.make_function("own", f"f{level}", *ports, nodes, opsets))
    call = helper.make_node("f0", ["x"], ["y"], domain="own")
    graph = helper.make_graph([call], "graph", [tensor("x", [2])], [tensor("y", [2])])
    onnx.save(helper.make_model(graph, opset_imports=opsets, functions=functions), "model.onnx")
    return "model.onnx"


def test_the_depth_of_onnx_functions():
    assert "graph.exp" in accept(save_calls(depth=64, calls=1))
    assert "nested over 64 deep" in refuse(save_calls(depth=65, calls=1))


def test_the_expansion_of_onnx_functions():
    assert accept(save_calls(depth=9, calls=2)).count("graph.exp") == 256
    # With its calls, the first comes to 1.5 times the limit.
    for depth in (20, 60):
        assert "expand to over 1048576 nodes" in refuse(save_calls(depth, calls=2))
    megabyte = helper.make_node("Constant", [], ["v1"], value_ints=[1] * 2**17)
    message = refuse(save_calls(depth=16, calls=2, last=megabyte), megabytes=512)
    assert "expand to over 256 MiB of names and attributes" in message


def test_subgraphs_of_any_depth_are_not_entered():
    starts, size = [], 0
    # From the inside out: an attribute's graph, a node's attribute, a graph's node.
    for number, before in [(6, b""), (5, b"\x22\2If"), (1, b"")] * 20_000 + [(7, b"")]:
        length = bytes(size >> shift & 127 | 128 for shift in (0, 7, 14)) + bytes([size >> 21])
        starts.append(before + bytes([number << 3 | 2]) + length)
        size += len(starts[-1])
    with open(save_sum(), "ab") as file:
        file.write(b"".join(reversed(starts)))
    assert "unsupported ops: If" in refuse("model.onnx")


#
# Constants and memory
#

HUGE = {
    "ConstantOfShape": f"<int64[1] s = {{{TRILLION}}}> {{ h = ConstantOfShape(s)",
    "Range": f"<float a = {{0}}, float b = {{{2**40}}}, float c = {{1}}> {{ h = Range(a, b, c)",
    "Expand": f"""<float[2] a = {{0, 1}}, int64[2] s = {{{TRILLION}, 2}}, int64[1] f = {{-1}}>
        {{ e = Expand(a, s) h = Reshape(e, f)""",
    "Tile": f"<float[2] a = {{0, 1}}, int64[1] s = {{{TRILLION}}}> {{ h = Tile(a, s)",
}


@pytest.mark.parametrize("start", HUGE.values(), ids=HUGE)
def test_a_huge_constant_is_never_folded(start):
    model = save_onnx(f"() => (float[?] y) {start} y = Exp(h) }}")
    succeed("compile", model, "-o", "model.tfx", "--target", "sm_80", **within(512))
    assert Path("model.tfx").stat().st_size < 100_000
    assert "the outputs would be over this machine's" in fail("run", "model.tfx", **within())
    message = fail("run", model, "--device", "reference", **within())
    assert "over half of this machine's memory" in message


@pytest.mark.parametrize(("count", "is_folded"), [(4096, True), (4097, False)])
def test_folding(count, is_folded):
    values = ",".join(map(str, range(count)))
    model = save_onnx(f"() => (float[?] y) <float[{count}] c = {{{values}}}> {{ y = Sqrt(c) }}")
    assert ("graph.sqrt" not in accept(model)) == is_folded


def test_random_inputs():
    # Either alone would fit.
    shape = [MEMORY // 4 // 1024 * 2 // 3, 1024]
    node = helper.make_node("Add", ["a", "b"], ["y"])
    model = save_model([node], [tensor("a", shape), tensor("b", shape)], [tensor("y", shape)])
    message = fail("run", model, "--device", "reference", **within())
    assert f"the random inputs would be over this machine's {MEMORY >> 20} MB" in message


#
# Tensor files
#


def npy_header(shape, length=118):
    text = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}".ljust(length)
    return b"\x93NUMPY\2\0" + struct.pack("<I", length) + text.encode()


def refuse_input(path, shape=("n",)):
    words = ["--input", f"x={path}", "--device", "reference"]
    return fail("run", save_identity(shape), *words, **within())


def test_the_length_of_a_npy_header():
    Path("x.npy").write_bytes(npy_header((1,), 65535) + np.float32(7).tobytes())
    succeed("run", save_identity([1]), "--input=x=x.npy", "--outputs=out", "--device=reference")
    assert np.load("out/y.npy") == 7
    Path("x.npy").write_bytes(npy_header((1,), 65536) + np.float32(7).tobytes())
    assert "over the limit of 65535 bytes" in refuse_input("x.npy")


def test_a_npy_header_that_claims_too_much():
    Path("x.npy").write_bytes(npy_header((TRILLION,)) + bytes(8))
    assert f"its 8 bytes of data do not make the f32[{TRILLION}]" in refuse_input("x.npy")


@pytest.mark.parametrize(
    ("claimed", "shape", "message"),
    [
        (3, ["n"], f"its {2**27} bytes of data do not make the f32[3]"),
        (2**25, [3], f"the entry has shape [{2**25}], but the graph declares [3]"),
    ],
)
def test_a_zip_bomb_is_not_inflated(claimed, shape, message):
    with zipfile.ZipFile("x.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("x.npy", npy_header((claimed,)) + bytes(2**27))
    assert message in refuse_input("x.npz", shape)


def test_an_entry_that_would_not_fit_in_memory():
    start = npy_header((TRILLION,))
    with zipfile.ZipFile("x.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", start + bytes(2**17))
        archive.getinfo("x.npy").file_size = len(start) + 4 * TRILLION
    assert "the input would be over this machine's" in refuse_input("x.npz")
