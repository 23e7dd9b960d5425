"""Each fuzz target's first inputs and words, made from our tests and examples."""

import io
import json
import re
import struct
import sys
import tempfile
from pathlib import Path

import numpy as np
from onnx import numpy_helper

ROOT = Path(__file__).resolve().parents[3]
sys.path += [str(ROOT / "test" / folder) for folder in ("import", "numerics", "sim")]

# Small inputs run faster, and a change to one is likelier to matter.
LARGEST_SEED = 4096


def numerical_cases(step):
    from numerics_catalog import CASES

    return list(CASES.values())[::step]


def onnx_seeds():
    from onnx_harness import parse

    call = "(float[n,4] x) => (float[n,4] y) { y = own.twice<slope=0.5>(x) }"
    function = """<domain: "own", opset_import: ["": 23]> twice<slope>(a) => (c)
        { b = LeakyRelu<alpha: float = @slope>(a) c = Add(b, b) }"""
    yield parse(call + function).SerializeToString()
    yield parse("""(float[n,m,4] x, float[k] z) => (float[?,?] y, int64[?] r)
        <int64[1] a = {1}, int64[1] b = {-1}, int64[4] pads = {1, 0, 0, 1}, int64 one = {1}> {
        s = Shape(x) h = Slice(s, a, b) t = Mul(h, h) u = Div(t, h) v = Mod(u, h)
        shape = Concat<axis=0>(b, a) f = Reshape(x, shape) p = Pad(f, pads)
        w = Concat<axis=0>(v, u) y = Tile(p, w) count = Size(z) r = Range(one, count, one)
        }""").SerializeToString()
    for case in numerical_cases(step=5):
        graph = case.build()
        if not graph.text and (model := graph.model()).ByteSize() <= LARGEST_SEED:
            yield model.SerializeToString()

    # Importing this takes seconds, so it comes last.
    import test_onnx_node_suite as suite

    for case in suite.CASES:
        model, _ = suite.bind_constants(case, case.data_sets[0][0])
        # A declared result would refuse most changes of a shape.
        for output in model.graph.output:
            output.ClearField("type")
        if model.ByteSize() <= LARGEST_SEED // 4:
            yield model.SerializeToString()
            for number, value in enumerate(model.graph.input):
                for dim in value.type.tensor_type.shape.dim[number % 2 :: 2]:
                    dim.dim_param = f"n{dim.dim_value}"
            yield model.SerializeToString()


def graph_text_seeds():
    yield (ROOT / "examples/feed_forward.mlir").read_bytes()
    yield (ROOT / "examples/embed/layer.mlir").read_bytes()
    for path in sorted((ROOT / "test/lit/Graph").glob("*.mlir")):
        text = re.sub(r"^ *//.*\n", "", path.read_text(), flags=re.M)
        aliases = re.findall(r"^([#!][\w.]+)( = .*\n)", text, re.M)
        for function in re.findall(r"^func\.func .*?^}\n", text, re.M | re.S):
            for name, value in reversed(aliases):
                if re.search(rf"{name}\b(?! =)", function) and f"{name} =" not in function:
                    function = name + value + function
            if len(function) <= LARGEST_SEED // 2:
                yield function.encode()


def compiled_cases(*flags):
    """What the tool writes for a spread of the numerical tests' graphs."""
    from numerics_case import write_graph

    with tempfile.TemporaryDirectory() as folder:
        for case in numerical_cases(step=12):
            model, _ = write_graph(case.build(), Path(folder))
            yield case.compile(model, Path(folder, "output"), *flags).read_bytes()


def artifact_seeds():
    yield (ROOT / "test/runtime/version1.tfx").read_bytes()
    yield from (artifact for artifact in compiled_cases() if len(artifact) <= 64 << 10)


PTX_TARGET = {"target": "sm_90a", "version": "8.7"}


def ptx_seeds():
    """A kernel for each form of instruction that we emit, or that a simulator's test spells."""
    from ptx_probe import probe

    declarations = """.global .u32 g[2] = {1, 0x2}; .const .f32 c = 0f3F800000;
        .extern .shared .align 16 .b8 s[]; .func f() {} .pragma "nounroll";"""
    body = """{ .local .u32 l[4]; top: mov.u64 %rd0, g; ld.const.f32 %r0, [c]; mov.u32 %r1, s; }
        table: .branchtargets a, b; brx.idx %t, table; a: @!%p0 bra b; b: @%p1 bra a;"""
    yield probe(body, declarations, ".maxntid 64, 1 .maxnreg 32", **PTX_TARGET).encode()

    start = """.version 8.7 .target sm_90a .address_size 64 .entry k(.param .u64 in) {
.reg .b16 %rs<9999>, %h<9>; .reg .b32 %r<9999>, %t; .reg .b64 %rd<9999>, %in, %out, %mine;
.reg .pred %p<9999>;
"""
    seen = set()
    for text in ptx_texts():
        for line, form in re.findall(r"(([a-z]\w*\.[\w.:]+)\s[^;\"'()]*;)", text):
            if form not in seen and len(line) <= LARGEST_SEED // 4:
                seen.add(form)
                instruction = re.sub(r"\w+_param_\d+", "in", line)
                yield f"{start}{instruction}\n}}".encode()


def ptx_texts():
    yield from (text.decode() for text in compiled_cases("--emit", "ptx"))
    yield from (path.read_text() for path in sorted((ROOT / "test/sim").rglob("*.py")))


def saved(save, *arguments, **options):
    file = io.BytesIO()
    save(file, *arguments, **options)
    return file.getvalue()


def tensor_file_seeds():
    """Each starts with the two bytes that TensorFileTarget.cpp describes."""
    types = {0: "F32", 1: "F16", 3: "I32", 4: "I64", 5: "BOOL", 6: "I8", 7: "U8"}
    for (code, name), dtype in zip(types.items(), "feiq?bB", strict=True):
        x = np.arange(6).reshape(2, 3).astype(dtype)
        as_npy, as_pb = bytes([code, x.ndim]), bytes([code, 4 + x.ndim])
        header = json.dumps({"x": {"dtype": name, "shape": x.shape, "data_offsets": [0, x.nbytes]}})
        yield as_npy + saved(np.save, x)
        yield as_npy + saved(np.savez, x=x)
        yield as_npy + saved(np.savez_compressed, x=x, other=x)
        yield as_npy + struct.pack("<Q", len(header)) + header.encode() + x.tobytes()
        yield as_pb + numpy_helper.from_array(x).SerializeToString()
        swapped = np.asfortranarray(x.astype(x.dtype.newbyteorder()))
        yield as_npy + saved(np.lib.format.write_array, swapped, version=(2, 0))


SEEDS = {
    "artifact": artifact_seeds,
    "graph-text": graph_text_seeds,
    "onnx": onnx_seeds,
    "ptx": ptx_seeds,
    "tensor-file": tensor_file_seeds,
}

# The sources whose short string literals are a target's dictionary.
WORD_SOURCES = {
    "graph-text": ["include/tilefuse/Dialect/Graph/IR/*.td", "lib/Index/Syntax.cpp"],
    "onnx": ["lib/Import/Onnx/*.cpp"],
    "ptx": ["sim/ptx/*", "sim/decode/*", "sim/isa/*/*"],
    "tensor-file": ["tools/tilefuse/TensorFiles/*.cpp"],
}


def list_words(name):
    words = {str(2**bits - less) for bits in (8, 16, 31, 32, 48, 63) for less in (0, 1)}
    for pattern in WORD_SOURCES.get(name, []):
        for path in ROOT.glob(pattern):
            words.update(re.findall(r'"([\w.:%]{2,24})"', path.read_text()))
    if name == "ptx":
        words |= {f".{word}" for word in words if word[0].isalpha()}
    return sorted(words)
