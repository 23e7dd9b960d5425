"""wgmma against NumPy, with operands laid out by the manual's canonical layouts."""

import ctypes
import itertools

import cuda_driver as cu
import hopper_probe as hp
import ml_dtypes
import numpy as np
import pytest

DTYPES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "tf32": np.float32}
SWIZZLE_CODES = {16: 0, 128: 1, 64: 2, 32: 3}
B_START = 8192
REGISTERS_START = 32768


def place(image, matrix, start, span, mn_major, base=0):
    """Writes a rows-by-K matrix into `image`, and returns its descriptor less the tile's address.

    `span` is the swizzle's width in bytes, or 16 for none. The offsets leave gaps, so that a
    mix-up of the two shows.
    """
    size = matrix.itemsize
    row, k = np.indices(matrix.shape)
    atom = 8 * span
    if mn_major and span > 16:
        stride, leading = atom, 3 * atom
        offset = row * size % span + row * size // span * leading + k % 8 * span + k // 8 * stride
    elif mn_major:
        leading, stride = 128, 384
        offset = row % 8 * size + row // 8 * stride + k % 8 * 16 + k // 8 * leading
    elif span > 16:
        leading, stride = 16, atom
        offset = row % 8 * span + row // 8 * stride + k * size
    else:
        leading, stride = 128, 384
        offset = row % 8 * 16 + row // 8 * stride + k * size % 16 + k * size // 16 * leading
    start += 128 * base
    address = (start + offset) ^ (offset // 128 % (span // 16) * 16)
    image.view(matrix.dtype)[address // size] = matrix
    fields = start >> 4 | leading >> 4 << 16 | stride >> 4 << 32
    return fields | base << 49 | SWIZZLE_CODES[span] << 62


def fragments_of_a(a):
    """Each thread's four registers."""
    words = np.ascontiguousarray(a).view(np.uint32)
    thread, register = np.indices((128, 4))
    row = thread // 32 * 16 + thread % 32 // 4 + register % 2 * 8
    return words[row, thread % 4 + register // 2 * 4]


def assemble_d(values, n):
    thread, index = np.indices(values.shape)
    d = np.zeros((64, n))
    row = thread // 32 * 16 + thread % 32 // 4 + index // 2 % 2 * 8
    d[row, index // 4 * 8 + thread % 4 * 2 + index % 2] = values
    return d


def multiply(gpu, kind, a, b, a_layout, b_layout, accumulator="f32", signs=(1, 1), repeats=1):
    """Returns `repeats` times a @ b.T. A layout is (span, mn_major), or None for registers."""
    n, depth = b.shape
    image = np.zeros(REGISTERS_START + 2048, np.uint8)
    descriptor_b = place(image, b, B_START, *b_layout)
    if a_layout:
        setup = f"add.u64 %rd1, %rd0, {place(image, a, 0, *a_layout):#x};"
    else:
        image[REGISTERS_START:] = fragments_of_a(a).view(np.uint8).ravel()
        setup = f"""mad.wide.u32 %rd1, %t, 16, %in;
            ld.global.v4.b32 {{%a0, %a1, %a2, %a3}}, [%rd1+{REGISTERS_START}];"""
    count = n // (2 if accumulator == "f32" else 4)
    transposes = [] if kind == "tf32" else [int(side[1]) for side in (a_layout, b_layout) if side]
    instructions = "".join(
        f"""wgmma.mma_async.sync.aligned.m64n{n}k{depth}.{accumulator}.{kind}.{kind}
            {{{", ".join(f"%d{i}" for i in range(count))}}},
            {"%rd1" if a_layout else "{%a0, %a1, %a2, %a3}"}, %rd2,
            {", ".join(map(str, [int(step > 0), *signs, *transposes]))};"""
        for step in range(repeats)
    )
    body = f"""{hp.copy_words(REGISTERS_START // 4, 128, to_shared=True)}
        fence.proxy.async; bar.sync 0;
        shr.u32 %r1, %tile, 4; cvt.u64.u32 %rd0, %r1; add.u64 %rd2, %rd0, {descriptor_b:#x}; {setup}
        wgmma.fence.sync.aligned; {instructions}
        wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;
        mad.wide.u32 %rd3, %t, {4 * count}, %out;
        {"".join(f"st.global.b32 [%rd3+{4 * i}], %d{i};" for i in range(count))}"""
    out = hp.run_with_each_seed(gpu, body, source=image, words=128 * count, block=128)
    values = out.view(np.float32 if accumulator == "f32" else np.float16)
    return assemble_d(values.reshape(128, -1), n)


def operands(kind, n):
    """Small integers, whose sums are exact in every type, and their product."""
    depth = 8 if kind == "tf32" else 16
    a, b = np.split(np.random.default_rng(n).integers(-4, 5, (64 + n, depth)), [64])
    return a.astype(DTYPES[kind]), b.astype(DTYPES[kind]), a @ b.T


LAYOUTS = list(itertools.product((16, 32, 64, 128), (False, True)))


@pytest.mark.parametrize("kind", DTYPES)
@pytest.mark.parametrize("a_in_registers", [False, True])
def test_every_swizzle_and_major_order(newest_gpu, kind, a_in_registers):
    layouts = [layout for layout in LAYOUTS if kind != "tf32" or not layout[1]]
    a, b, product = operands(kind, 136)
    for a_layout, b_layout in zip(layouts, reversed(layouts), strict=True):
        actual = multiply(newest_gpu, kind, a, b, None if a_in_registers else a_layout, b_layout)
        np.testing.assert_array_equal(actual, product, f"{a_layout} {b_layout}")


@pytest.mark.parametrize("n", [8, 24, 256])
@pytest.mark.parametrize("accumulator", ["f32", "f16"])
def test_accumulating(newest_gpu, n, accumulator):
    a, b, product = operands("f16", n)
    actual = multiply(newest_gpu, "f16", a, b, (128, False), (64, False), accumulator, repeats=3)
    np.testing.assert_array_equal(actual, 3 * product)


@pytest.mark.parametrize("signs", [(-1, 1), (1, -1), (-1, -1)])
def test_negated_operands(newest_gpu, signs):
    a, b, product = operands("bf16", 16)
    actual = multiply(newest_gpu, "bf16", a, b, None, (32, True), signs=signs)
    np.testing.assert_array_equal(actual, np.prod(signs) * product)


def test_a_base_offset_moves_the_start_of_the_pattern(newest_gpu):
    a, b, product = operands("f16", 32)
    actual = multiply(newest_gpu, "f16", a, b, None, (128, False, 3))
    np.testing.assert_array_equal(actual, product)


def test_tf32_drops_the_low_13_bits(newest_gpu):
    a, b, product = operands("tf32", 8)
    a, b = ((x.view(np.uint32) | 0x1FFF).view(np.float32) for x in (a, b))
    actual = multiply(newest_gpu, "tf32", a, b, None, (128, False))
    np.testing.assert_array_equal(actual, product)


def test_the_form_names_the_layouts_but_not_n(newest_gpu):
    a, b, _ = operands("f16", 128)
    multiply(newest_gpu, "f16", a, b, (64, False), (128, True), repeats=2)
    assert newest_gpu.counters().tensor_instructions == 2 * 4
    forms = newest_gpu.library.tilefuse_sim_last_launch_forms
    forms.restype = ctypes.c_char_p
    assert (
        "wgmma.mma_async.sync.aligned.m64nNk16.f32.f16.f16 "
        "a=K-major,swizzle=64B b=MN-major,swizzle=128B,leading-offset"
    ) in forms().decode().splitlines()


MULTIPLY = "wgmma.mma_async.sync.aligned.{} {{%d0, %d1, %d2, %d3}}, %rd0, %rd1, 1, {};"


@pytest.mark.parametrize(
    ("body", "text"),
    [
        (MULTIPLY.format("m64n8k8.f32.f16.f16", "1, 1, 0, 0"), "shape"),
        (MULTIPLY.format("m64n12k16.f32.f16.f16", "1, 1, 0, 0"), "shape"),
        (MULTIPLY.format("m64n16k16.f32.f16.f16", "1, 1, 0, 0"), "must have 8 elements"),
        (MULTIPLY.format("m64n8k8.f32.tf32.tf32", "1, 1, 0, 1"), "too many operands"),
        (MULTIPLY.format("m64n8k16.f32.f16.f16", "2, 1, 0, 0"), "expected 1 or -1"),
        (MULTIPLY.format("m64n8k32.f16.e4m3.e4m3", "1, 1"), "not simulated"),
        (MULTIPLY.format("m64n8k32.f32.e4m3.e4m3", "1, 1, 0, 1"), "too many operands"),
        (MULTIPLY.format("m64n8k32.f32.e4m3.s8", "1, 1"), "type .s8"),
        (MULTIPLY.format("m64n8k32.s32.s8.s8", "1, 1"), "too many operands"),
        (MULTIPLY.format("m64n40k32.s32.s8.s8", "1"), "shape"),
        ("setmaxnreg.inc.sync.aligned.u32 100;", "multiple of 8"),
    ],
)
def test_refusals(newest_gpu, body, text):
    with pytest.raises(cu.DriverError, match=text):
        newest_gpu.load(hp.module(body))


def test_wgmma_needs_the_specific_target(newest_gpu):
    with pytest.raises(cu.DriverError, match=r"needs \.target sm_90a"):
        newest_gpu.load(hp.module("wgmma.fence.sync.aligned;").replace("sm_90a", "sm_90"))
