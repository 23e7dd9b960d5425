"""Bulk and tensor copies against NumPy."""

import cuda_driver as cu
import hopper_probe as hp
import numpy as np
import pytest
from ptx_probe import settings

FINISH_STORE = "cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;"


def address(start, tensor_map="%map"):
    return f"[{tensor_map}, {{{', '.join(map(str, start[::-1]))}}}]"


def load_body(start, size, tensor_map="%map", prologue=""):
    return f"""{prologue} {hp.init(1)} bar.sync 0; {hp.expect(size)}
        prefetch.tensormap [{tensor_map}];
        @%first cp.async.bulk.tensor.{len(start)}d.shared::cluster.global.{hp.MBARRIER_SIGNAL}
            [%tile], {address(start, tensor_map)}, [bars];
        {hp.wait()} {hp.copy_words(size // 4, 32, to_shared=False)}"""


def window(tensor, start, box, fill=0, steps=None):
    """The box at `start`, and the index that takes it from the padded tensor."""
    padded = np.pad(tensor, 64, constant_values=fill)
    steps = steps or [1] * len(box)
    slices = zip(start, box, steps, strict=True)
    return padded[tuple(slice(64 + at, 64 + at + size, step) for at, size, step in slices)]


def swizzled(box, span):
    """Swizzling twice restores the order."""
    chunks = np.ascontiguousarray(box).view(np.uint8).reshape(-1, 16)
    index = np.arange(len(chunks))
    return chunks[index ^ (index // 8 % max(span // 16, 1))].ravel()


def counting(shape, dtype=np.uint32):
    return (1 + np.arange(np.prod(shape))).astype(dtype).reshape(shape)


def load(gpu, tensor, start, box, size=None, **layout):
    size = size or int(np.prod(box)) * tensor.itemsize
    tensor_map = gpu.tensor_map(gpu.upload(tensor), tensor, box, **layout)
    body = load_body(start, size)
    return hp.run_with_each_seed(gpu, body, words=size // 4, tensor_map=tensor_map)


@pytest.mark.parametrize("rank", [1, 2, 3, 4, 5])
def test_a_box_of_each_rank(newest_gpu, rank):
    tensor = counting((3, 4, 3, 5, 16)[-rank:])
    start, box = (1, 2, 0, 1, 4)[-rank:], (2, 2, 3, 2, 8)[-rank:]
    expected = tensor[tuple(slice(at, at + size) for at, size in zip(start, box, strict=True))]
    np.testing.assert_array_equal(load(newest_gpu, tensor, start, box), expected.ravel())


@pytest.mark.parametrize("span", [0, 32, 64, 128])
@pytest.mark.parametrize("start", [(3, 8), (-5, -8), (30, 64), (41, 0)])
def test_swizzles_and_zero_fill(newest_gpu, span, start):
    tensor, box = counting((40, 72), np.uint16), (16, span // 2 or 24)
    actual = load(newest_gpu, tensor, start, box, swizzle=span)
    np.testing.assert_array_equal(actual.view(np.uint8), swizzled(window(tensor, start, box), span))


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_nan_fill(newest_gpu, dtype):
    tensor = counting((4, 8), dtype)
    actual = load(newest_gpu, tensor, (2, 0), (4, 16), nan_fill=True).view(dtype)
    np.testing.assert_array_equal(actual, window(tensor, (2, 0), (4, 16), np.nan).ravel())


def test_element_strides_skip_rows(newest_gpu):
    tensor = counting((20, 8))
    actual = load(newest_gpu, tensor, (11, 0), (10, 8), size=4 * 32, steps=[3, 1])
    np.testing.assert_array_equal(actual, window(tensor, (11, 0), (10, 8), steps=[3, 1]).ravel())


def test_only_bytes_inside_the_tensor_are_counted(newest_gpu):
    load(newest_gpu, counting((4, 12)), (2, 4), (4, 16))
    assert newest_gpu.counters().global_bytes_read == 2 * 8 * 4


@pytest.mark.parametrize("space", ["global", "const"])
def test_a_map_outside_the_parameters(newest_gpu, space):
    gpu, tensor = newest_gpu, counting((4, 8))
    encoded = np.frombuffer(gpu.tensor_map(gpu.upload(tensor), tensor, (2, 8)), np.uint8)
    body = load_body((1, 0), 64, "%rd0", f"cvta.{space}.u64 %rd0, kept;")
    declaration = f".{space} .align 64 .b8 kept[128] = {{{', '.join(map(str, encoded))}}};"
    ptx = hp.module(body).replace(".visible", declaration + "\n.visible")
    out = np.zeros(16, np.uint32)
    gpu.run(gpu.function(ptx), [out, 0, np.void(bytes(128))])
    np.testing.assert_array_equal(out, tensor[1:3].ravel())


def test_a_map_built_by_the_kernel(newest_gpu):
    fields = [
        ("global_address", "b64", "%in"),
        ("rank", "b32", 1),
        *(("box_dim", "b32", value) for value in ("0, 8", "1, 8")),
        *(("global_dim", "b32", value) for value in ("0, 16", "1, 6")),
        ("global_stride", "b64", "0, 64"),
        *(("element_stride", "b32", value) for value in ("0, 1", "1, 1")),
        ("elemtype", "b32", 2),
        ("interleave_layout", "b32", 0),
        ("swizzle_mode", "b32", 1),
        ("fill_mode", "b32", 0),
    ]
    edits = "".join(
        f"@%first tensormap.replace.tile.{field}.shared::cta.b1024.{kind} [%tile+1024], {value};"
        for field, kind, value in fields
    )
    prologue = f"""st.shared.u32 [%slot+1024], 0; bar.warp.sync -1; {edits} add.u64 %rd0, %in, 1024;
        tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned
            [%rd0], [%tile+1024], 128;
        fence.proxy.tensormap::generic.acquire.gpu [%rd0], 128;"""
    source = counting((32, 16))
    actual = hp.run(newest_gpu, load_body((0, 8), 256, "%rd0", prologue), source, words=64)
    expected = swizzled(window(counting((6, 16)), (0, 8), (8, 8)), 32)
    np.testing.assert_array_equal(actual.view(np.uint8), expected)


def store(gpu, tensor, start, values, opcode, span=0):
    """Stores `values` to a box of `tensor`, whose last column lies outside the map."""
    device = gpu.upload(tensor)
    body = f"""{hp.copy_words(values.nbytes // 4, 32, to_shared=True)}
        fence.proxy.async; bar.sync 0;
        @%first {opcode}.bulk_group {address(start)}, [%tile]; {FINISH_STORE}"""
    tensor_map = gpu.tensor_map(device, tensor[..., :-1], values.shape, swizzle=span)
    hp.run(gpu, body, swizzled(values, span), tensor_map=tensor_map)
    return gpu.download(device, tensor.shape, tensor.dtype)


@pytest.mark.parametrize("seed", hp.SEEDS)
@pytest.mark.parametrize("span", [0, 32, 64, 128])
def test_a_store_is_clipped_to_its_tensor(newest_gpu, span, seed):
    width = span // 4 or 12
    tensor, values = np.zeros((2, 20, width + 4), np.uint32), counting((1, 16, width))
    with settings(newest_gpu, seed):
        opcode = "cp.async.bulk.tensor.3d.global.shared::cta"
        actual = store(newest_gpu, tensor, (1, 9, 4), values, opcode, span)
    tensor[1:, 9:, 4:-1] = values[:, :11, :-1]
    np.testing.assert_array_equal(actual, tensor)
    assert newest_gpu.counters().global_bytes_written == 11 * (width - 1) * 4


@pytest.mark.parametrize(
    ("operation", "dtype", "combine"),
    [("add", np.float32, np.add), ("add", np.float16, np.add), ("max", np.int32, np.maximum)],
)
def test_a_tensor_reduction(newest_gpu, operation, dtype, combine):
    tensor, values = counting((4, 16), dtype) - 30, counting((2, 8), dtype)
    opcode = f"cp.reduce.async.bulk.tensor.2d.global.shared::cta.{operation}.tile"
    actual = store(newest_gpu, tensor, (1, 0), values, opcode)
    tensor[1:3, :8] = combine(tensor[1:3, :8], values)
    np.testing.assert_array_equal(actual, tensor)


def test_plain_copies_and_reductions(newest_gpu):
    body = f"""{hp.init(1)} {hp.expect(96)} {hp.bulk_load(96, source="%in+16")}
        bar.sync 0; {hp.wait()}
        @%first cp.async.bulk.global.shared::cta.bulk_group [%out+32], [%tile], 96;
        cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;
        @%first cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [%out], [%tile], 64;
        {FINISH_STORE}"""
    expected = np.r_[np.zeros(8), 4:28] + np.r_[4:20, np.zeros(16)]
    np.testing.assert_array_equal(hp.run_with_each_seed(newest_gpu, body), expected)


@pytest.mark.parametrize(
    ("wait", "seed", "seen"),
    [("wait_group", 0, 7), ("wait_group.read", 0, 0), ("wait_group.read", 1, 7)],
)
def test_waiting_for_the_reads_does_not_wait_for_the_writes(newest_gpu, wait, seed, seen):
    body = f"""st.shared.u32 [%slot], 7; fence.proxy.async; bar.sync 0; @!%first ret;
        cp.async.bulk.global.shared::cta.bulk_group [%out+16], [%tile], 16;
        cp.async.bulk.commit_group; cp.async.bulk.{wait} 0;
        ld.global.u32 %r0, [%out+16]; {hp.SAVE}"""
    with settings(newest_gpu, seed):
        assert hp.run(newest_gpu, body)[:8].tolist() == [seen, 0, 0, 0, 7, 7, 7, 7]


def tensor_load(destination="%tile", start="0, 0", rank=2, tensor_map="%map"):
    return f"""{hp.init(1)}
        @%first cp.async.bulk.tensor.{rank}d.shared::cluster.global.{hp.MBARRIER_SIGNAL}
        [{destination}], [{tensor_map}, {{{start}}}], [bars];"""


@pytest.mark.parametrize(
    ("body", "status", "text"),
    [
        (tensor_load("%tile+64"), cu.MISALIGNED_ADDRESS, "multiple of 128"),
        (tensor_load(start="1, 0"), cu.MISALIGNED_ADDRESS, "starts at element 1"),
        (tensor_load(f"%tile+{hp.TILE_BYTES - 128}"), cu.ILLEGAL_ADDRESS, "out of bounds"),
        (tensor_load(start="0", rank=1), cu.ILLEGAL_INSTRUCTION, "has rank 2"),
        (tensor_load(tensor_map="%in"), cu.ILLEGAL_INSTRUCTION, "no valid tensor map"),
        (tensor_load(tensor_map="%in+16"), cu.MISALIGNED_ADDRESS, "multiple of 64"),
        (
            "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%map, {0, -1}], [%tile];",
            cu.ILLEGAL_INSTRUCTION,
            "cannot start at coordinate -1",
        ),
        (hp.init(1) + hp.bulk_load(24), cu.ILLEGAL_INSTRUCTION, "not a multiple of 16"),
        (hp.init(1) + hp.bulk_load(32, source="%in+16368"), cu.ILLEGAL_ADDRESS, "offset 16368"),
        (hp.init(1) + hp.bulk_load(32, source="%in+8"), cu.MISALIGNED_ADDRESS, "multiple of 16"),
    ],
)
def test_faults(body, status, text):
    actual, message = hp.outcome(body, tensor=(8, 8))
    assert actual == status
    assert text in message
