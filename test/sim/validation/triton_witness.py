"""Compiles the kernels of triton_kernels.py with no GPU, and runs their PTX."""

import importlib.metadata
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from witness import Witness, cached

SOURCES = [Path(__file__), Path(__file__).with_name("triton_kernels.py")]
TRITON_TYPES = {
    "float16": "fp16",
    "bfloat16": "bf16",
    "float8_e4m3fn": "fp8e4nv",
    "float8_e5m2": "fp8e5",
    "float32": "fp32",
    "float64": "fp64",
    **{f"int{bits}": f"i{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"u{bits}" for bits in (8, 16, 32, 64)},
}


@dataclass
class Boxes:
    """An argument that Triton takes as a tensor descriptor."""

    array: np.ndarray
    box: tuple
    nan_fill: bool = False


@dataclass
class TritonWitness(Witness):
    cluster: int
    # The box and the swizzle that Triton chose for each descriptor.
    maps: list

    def run(self, gpu, arguments, grid=1):
        passed, described = [], []
        for argument in arguments:
            if not isinstance(argument, Boxes):
                passed.append(argument)
                continue
            array, (box, swizzle) = argument.array, self.maps[len(described)]
            address = gpu.upload(array)
            described.append((array, address))
            passed.append(gpu.tensor_map(address, array, box, swizzle, argument.nan_fill))
            passed += [*np.int32(array.shape), *np.int64(array.strides) // array.itemsize]
        x, *rest = grid if isinstance(grid, tuple) else (grid,)
        cluster = self.cluster if self.cluster > 1 else None
        super().run(gpu, with_scratch(passed), (x * self.cluster, *rest), cluster=cluster)
        for array, address in described:
            array[...] = gpu.download(address, array.shape, array.dtype)


def with_scratch(arguments):
    """Triton appends two pointers to scratch memory, which these kernels never use."""
    return [*arguments, 0, 0]


def _describe(argument):
    """An argument's Triton type, and a power of two known to divide it."""
    if isinstance(argument, Boxes):
        return f"tensordesc<{TRITON_TYPES[argument.array.dtype.name]}{list(argument.box)}>", 1
    name = TRITON_TYPES[argument.dtype.name]
    if isinstance(argument, np.ndarray):
        return "*" + name, 16
    return name, int(np.gcd(argument, 16)) if name == "i32" else 1


def _compile(name, described, constants, options, sm):
    import triton
    import triton_kernels
    from triton.backends.compiler import GPUTarget

    kernel = getattr(triton_kernels, name)
    signature = dict.fromkeys(kernel.arg_names, "constexpr")
    signature.update(zip(kernel.arg_names, (kind for kind, _ in described), strict=False))
    defaults = {p.name: p.default for p in kernel.params if p.has_default}
    hints = {(i,): [["tt.divisibility", d]] for i, (_, d) in enumerate(described) if d > 1}
    source = triton.compiler.ASTSource(kernel, signature, defaults | constants, hints)
    with tempfile.TemporaryDirectory() as scratch, triton.knobs.cache.scope():
        triton.knobs.cache.dir = scratch
        compiled = triton.compile(source, GPUTarget("cuda", sm, 32), options)
    metadata = compiled.metadata
    return {
        "ptx": compiled.asm["ptx"],
        "threads": 32 * metadata.num_warps,
        "shared": metadata.shared,
        "cluster": metadata.num_ctas,
        "maps": [
            (described["block_size"], [0, 32, 64, 128][described["swizzle"]])
            for described in metadata.tensordesc_meta or []
        ],
    }


def compile_for(name, arguments, warps=4, stages=3, cluster=1, sm=80, **constants):
    """Compiles a kernel for arguments like these. A cached run never imports Triton."""
    options = {"num_warps": warps, "num_stages": stages, "num_ctas": cluster}
    request = (name, [_describe(a) for a in arguments], constants, options, sm)
    key = (request, importlib.metadata.version("triton"))
    return TritonWitness(name, **cached(f"triton-{name}", key, SOURCES, lambda: _compile(*request)))


def run_witness(gpu, name, arguments, grid=1, **options):
    witness = compile_for(name, arguments, **options)
    witness.run(gpu, arguments, grid)
    return witness
