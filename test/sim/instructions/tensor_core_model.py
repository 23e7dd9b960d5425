"""Runs dot products through mma.sync and wgmma, and computes them by the published model."""

import math
from fractions import Fraction

import numpy as np
from ml_dtypes import bfloat16, float8_e4m3fn, float8_e5m2
from ptx_probe import probe

DTYPES = {"f16": np.float16, "bf16": bfloat16, "tf32": np.float32, "f32": np.float32}
DTYPES |= {"e4m3": float8_e4m3fn, "e5m2": float8_e5m2}
LOWEST_EXPONENTS = {"f16": -14, "e4m3": -6, "e5m2": -14}
FLOAT8_BITS = 13


def factor_types(input_type):
    """The types of A and B. An input type names both if they differ, as "e4m3.e5m2" does."""
    types = input_type.split(".")
    return types[0], types[-1]


def depth_of(input_type):
    return 32 // np.dtype(DTYPES[factor_types(input_type)[0]]).itemsize


def _warpgroup_product(types, d):
    """Every warp has the same rows of A and D. B's registers are two core matrices."""
    return f"""mov.u32 %r14, tile; mad.lo.u32 %r13, %t, 4, %r14;
        st.shared.b32 [%r13], %r4; st.shared.b32 [%r13+128], %r5; fence.proxy.async; bar.sync 0;
        shr.u32 %r14, %r14, 4; cvt.u64.u32 %rd1, %r14; add.u64 %rd1, %rd1, {128 >> 4 << 16};
        wgmma.fence.sync.aligned;
        wgmma.mma_async.sync.aligned.m64n8k32.{types}
            {{{d}}}, {{%r0, %r1, %r2, %r3}}, %rd1, 1, 1, 1;
        wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"""


def multiply(gpu, input_type, sum_type, a, b, c, wgmma=False):
    """One mma, or FP8 wgmma, for each of a[i] (16 x K), b[i] (K x 8) and c[i] (16 x 8)."""
    count, half = len(a), depth_of(input_type) // 2
    rows, depths = [slice(0, 8), slice(8, 16)], [slice(0, half), slice(half, None)]
    fragments = [a[:, r, k] for k in depths for r in rows]
    fragments += [b[:, k].transpose(0, 2, 1) for k in depths]
    columns = [slice(None)] if sum_type == "f16" else [slice(0, 8, 2), slice(1, 8, 2)]
    sums = [(slice(None), r, j) for r in rows for j in columns]
    fragments += [c[part] for part in sums]
    words = np.stack([f.copy().reshape(count, -1).view(np.uint32) for f in fragments], 1)

    d = ", ".join(f"%r{6 + i}" for i in range(len(sums)))
    places = [f"[%rd0+{128 * i}]" for i in range(len(fragments))]
    types = ".".join([sum_type, *factor_types(input_type)])
    product = f"""mma.sync.aligned.m16n8k{2 * half}.row.col.{types}.{sum_type}
        {{{d}}}, {{%r0, %r1, %r2, %r3}}, {{%r4, %r5}}, {{{d}}};"""
    body = f"""mov.u32 %t, %laneid; mad.wide.u32 %mine, %t, 4, %out;
        mov.u32 %r15, %ctaid.x; mad.wide.u32 %rd0, %r15, {128 * len(fragments)}, %mine;
        {"".join(f"ld.global.b32 %r{i}, {at};" for i, at in enumerate(places))}
        {_warpgroup_product(types, d) if wgmma else product}
        {"".join(f"st.global.b32 {at}, %r{6 + i};" for i, at in enumerate(places[6:]))}"""
    target = "sm_90a" if wgmma else "sm_89" if half == 16 else "sm_80"
    module = probe(body, ".shared .align 128 .b8 tile[256];", target=target, version="8.4")
    gpu.run(gpu.function(module), [words, 0], grid=count, block=128 if wgmma else 32)
    result = np.zeros_like(c)
    for index, part in enumerate(sums):
        result[part] = words[:, 6 + index].copy().view(c.dtype).reshape(result[part].shape)
    return result


def _exponent(value, type_name):
    return max(math.frexp(value)[1] - 1, LOWEST_EXPONENTS.get(type_name, -126))


def _add_block(pairs, c, input_type, sum_type, kept_bits):
    plain = c + sum(x * y for x, y in pairs)
    if not math.isfinite(plain):
        return plain
    of_a, of_b = factor_types(input_type)
    exponents = [_exponent(x, of_a) + _exponent(y, of_b) for x, y in pairs if x and y]
    lowest = (4 if sum_type == "f16" else -108) - kept_bits
    shared = max([*exponents, _exponent(c, sum_type) if c else lowest, lowest])
    unit = Fraction(2) ** (shared - kept_bits)
    total = float(sum(int(Fraction(t) / unit) for t in [c, *(x * y for x, y in pairs)]) * unit)
    if sum_type == "f16":
        return float(np.float16(total))
    step = 2.0 ** (_exponent(total, "f32") - min(23, kept_bits))
    return float(np.float32(int(total / step) * step))


def _dot_as_halves(row, column, c):
    """How ptxas does an FP8 mma.sync on Hopper."""
    order = np.argsort(np.arange(32) % 4 // 2, kind="stable")
    total = modelled_dot("sm_90", "f16", "f32", row[order], column[order], 0)
    return float(np.float32(total) + np.float32(c))


def modelled_dot(arch, input_type, sum_type, row, column, c, wgmma=False):
    is_hopper, is_float8 = arch == "sm_90", depth_of(input_type) == 32
    if is_hopper and is_float8 and not wgmma:
        return _dot_as_halves(row, column, c)
    block = depth_of(input_type) // (1 if is_hopper else 2)
    kept_bits = FLOAT8_BITS if is_float8 else 25 if is_hopper else 24
    pairs, total = [(float(x), float(y)) for x, y in zip(row, column, strict=True)], float(c)
    for first in range(0, len(pairs), block):
        block_pairs = pairs[first : first + block]
        total = _add_block(block_pairs, total, input_type, sum_type, kept_bits)
    return total
