"""The benchmark graphs, and the means to compile them."""

import os
import subprocess
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from problems import (
    AddLayerNorm,
    Attention,
    Backward,
    Decode,
    Linear,
    LinearGelu,
    Problem,
    ScaledLinear,
    Softmax,
    SpelledAttention,
    Swiglu,
    TransposeRelu,
)

BUILD_DIR = Path(os.environ.get("TILEFUSE_BUILD_DIR", Path(__file__).parents[1] / "build"))
TARGETS = ["sm_80", "sm_86", "sm_89"]


class Sizes(NamedTuple):
    full: Problem
    # For the simulator's counts. It still spans several of the full size's tiles.
    reduced: Problem
    # For rehearsing the GPU benchmark.
    tiny: Problem


SIZES = {
    "gemm_gelu_4096": Sizes(
        LinearGelu(4096, 4096, 4096), LinearGelu(512, 512, 1024), LinearGelu(128, 256, 128)
    ),
    "gemm_ragged": Sizes(
        LinearGelu(1793, 1800, 1792), LinearGelu(513, 520, 896), LinearGelu(65, 72, 128)
    ),
    "gemm_8192_bf16": Sizes(
        Linear(8192, 8192, 8192, dtype="bfloat16"),
        Linear(512, 512, 1024, dtype="bfloat16"),
        Linear(128, 256, 128, dtype="bfloat16"),
    ),
    "gemm_decode": Sizes(Linear(8, 14336, 4096), Linear(8, 1024, 4096), Linear(8, 128, 256)),
    "gemm_swiglu": Sizes(Swiglu(4096, 14336, 4096), Swiglu(512, 512, 1024), Swiglu(128, 128, 128)),
    "gemm_int8": Sizes(
        ScaledLinear(8192, 8192, 8192, "int8"),
        ScaledLinear(512, 512, 2048, "int8"),
        ScaledLinear(128, 256, 256, "int8"),
    ),
    "gemm_fp8": Sizes(
        ScaledLinear(8192, 8192, 8192, "float8_e4m3fn"),
        ScaledLinear(512, 512, 2048, "float8_e4m3fn"),
        ScaledLinear(128, 256, 256, "float8_e4m3fn"),
    ),
    "attention_d128": Sizes(
        Attention(2, 16, 8192, 128), Attention(1, 2, 1024, 128), Attention(1, 2, 256, 128)
    ),
    "attention_causal_d128": Sizes(
        SpelledAttention(2, 16, 8192, 128),
        SpelledAttention(1, 2, 1024, 128),
        SpelledAttention(1, 2, 256, 128),
    ),
    "attention_causal_d64": Sizes(
        Attention(2, 32, 8192, 64, causal=True),
        Attention(1, 2, 1024, 64, causal=True),
        Attention(1, 2, 256, 64, causal=True),
    ),
    "attention_decode": Sizes(
        Decode(1, 8, 32768, 128, group=4),
        Decode(1, 2, 16384, 128, group=4),
        Decode(1, 2, 512, 128, group=4),
    ),
    "attention_backward_d128": Sizes(
        Backward(2, 16, 8192, 128), Backward(1, 2, 1024, 128), Backward(1, 2, 256, 128)
    ),
    "attention_backward_d64": Sizes(
        Backward(2, 32, 8192, 64), Backward(1, 2, 1024, 64), Backward(1, 2, 256, 64)
    ),
    "stream_add_layernorm": Sizes(
        AddLayerNorm(16384, 4096), AddLayerNorm(640, 4096), AddLayerNorm(8, 4096)
    ),
    "stream_softmax": Sizes(Softmax(16384, 4096), Softmax(640, 4096), Softmax(8, 4096)),
    "stream_transpose_relu": Sizes(
        TransposeRelu(16384, 4096), TransposeRelu(1152, 4096), TransposeRelu(128, 256)
    ),
}
# The full-size graphs, as text.
WORKLOADS = {name: sizes.full.graph for name, sizes in SIZES.items()}


def list_parts(workload: str) -> dict[str, Sizes]:
    """The static mode's rows. Each has one schedule, so two tensor-core kernels make two."""
    sizes = SIZES[workload]
    gradients = [size for size in sizes if isinstance(size, Backward)]
    if not gradients:
        return {workload: sizes}
    return {
        f"{workload} ({', '.join(wanted)})": Sizes(*(replace(x, wanted=wanted) for x in gradients))
        for wanted in [("dq",), ("dk", "dv")]
    }


PARTS = {name: sizes for workload in SIZES for name, sizes in list_parts(workload).items()}


def serialize_model(graph: str) -> bytes:
    # A GPU machine may lack it, so the bundle carries the models.
    import onnx.parser

    header = '<ir_version: 10, opset_import: ["" : 23]> main'
    return bytes(onnx.parser.parse_model(header + graph).SerializeToString())


def write_model(graph: str, path: Path) -> Path:
    path.write_bytes(serialize_model(graph))
    return path


def run_tilefuse(*words: str | Path) -> subprocess.CompletedProcess[str]:
    command = [BUILD_DIR / "bin/tilefuse", *words]
    environment = os.environ | {"TILEFUSE_CACHE": "off"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"tilefuse exited {done.returncode}:\n{done.stderr}")
    return done


def emit_ptx(model: Path, target: str, *flags: str) -> str:
    return run_tilefuse("compile", model, "--target", target, "--emit", "ptx", *flags).stdout
