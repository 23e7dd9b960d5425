"""State spaces, poison, asynchronous copies, atomics and the memory counters."""

import ctypes

import numpy as np
import pytest
from cuda_driver import Counters
from ptx_probe import POISON, PROBE_INSTRUCTIONS, probe, run_probe, settings, thread_results

TILE = ".shared .align 16 .b8 tile[8192]; mov.u32 %r1, tile;"
COPY_ADDRESSES = f"{TILE} mad.lo.u32 %r1, %t, 16, %r1; mad.wide.u32 %rd0, %t, 16, %in;"


def counting_words(count=128):
    return np.arange(count, dtype=np.uint32)


@pytest.mark.parametrize("size", [64, 64 << 20])
def test_fresh_device_memory_is_nan_in_every_format(gpu, size):
    last_bytes = gpu.download(gpu.allocate(size) + size - 64, 64, np.uint8)
    for dtype in (np.float16, np.float32, np.float64):
        assert np.isnan(last_bytes.view(dtype)).all()


@pytest.mark.parametrize(
    "body",
    [
        ".shared .u32 slot; ld.shared.u32 %r0, [slot]; bar.sync 0; st.shared.u32 [slot], 0;",
        ".local .u32 slot; ld.local.u32 %r0, [slot]; st.local.u32 [slot], 0;",
        "mov.u32 %r0, %r9; mov.u32 %r9, 0;",
    ],
)
def test_every_block_starts_with_poison(unchecked_gpu, body):
    assert thread_results(unchecked_gpu, body, grid=8) == [POISON] * 32


def resident_bytes():
    with open("/proc/self/statm") as statm:
        return int(statm.read().split()[1]) * 4096


def test_a_huge_allocation_is_cheap_and_addressable(gpu):
    before, size = resident_bytes(), 12 << 30
    last_row = gpu.allocate(size) + size - 128
    gpu.run(gpu.function(probe("st.global.u32 [%mine], %t;")), [last_row, 0])
    assert gpu.download(last_row - 4, 33, np.uint32).tolist() == [POISON, *range(32)]
    assert resident_bytes() - before < 64 << 20


def test_generic_addresses_reach_every_space(gpu):
    declarations = """.global .align 4 .u32 table[2] = {5, 10};
                      .const .u32 fixed[] = {1, 20};
                      .extern .shared .align 16 .b8 dynamic[];"""
    body = """.local .u32 own[2]; st.local.u32 [own+4], %t; st.shared.u32 [dynamic+4], 30;
              bar.sync 0;
              and.b32 %r1, %t, 3; cvta.global.u64 %rd0, table;
              setp.eq.u32 %p0, %r1, 1; @%p0 cvta.const.u64 %rd0, fixed;
              setp.eq.u32 %p0, %r1, 2; @%p0 cvta.shared.u64 %rd0, dynamic;
              setp.eq.u32 %p0, %r1, 3; @%p0 cvta.local.u64 %rd0, own;
              ld.u32 %r0, [%rd0+4];
              isspacep.shared %p1, %rd0; cvta.to.shared.u64 %rd1, %rd0;
              @%p1 ld.shared.u32 %r2, [%rd1+4]; @%p1 add.u32 %r0, %r0, %r2;"""
    expected = [(10, 20, 60, t)[t % 4] for t in range(32)]
    assert thread_results(gpu, body, declarations=declarations, shared=8) == expected
    assert gpu.counters().global_bytes_read == 8 * 4


def test_the_host_can_set_a_modules_variables(gpu):
    body = "ld.const.u32 %r0, [k]; ld.global.u32 %r1, [g]; st.global.v2.u32 [%out], {%r0, %r1};"
    module = gpu.load(probe(body, ".const .u32 pad, k; .global .u32 g;"))
    for name, value in ((b"k", 3), (b"g", 4)):
        gpu.call("cuMemsetD32_v2", gpu.get("cuModuleGetGlobal_v2", None, module, name), value, 1)
    out = np.zeros(2, np.uint32)
    gpu.run(gpu.get("cuModuleGetFunction", module, b"probe"), [out, 0])
    assert out.tolist() == [3, 4]


def test_narrow_loads_extend_and_narrow_stores_truncate(gpu):
    body = """ld.global.nc.L1::evict_last.v2.s8 {%r0, %r1}, [%in]; ld.global.cs.u16 %r2, [%in];
              ld.global.s32 %rd0, [%in]; st.global.v2.u32 [%out], {%r0, %r1};
              st.global.u8 [%out+8], %r2; st.global.u32 [%out+12], %r2;
              st.global.wb.u64 [%out+16], %rd0;"""
    out = run_probe(gpu, body, source=np.array([0x800001FE], np.uint32), words=6)
    assert out.tolist() == [0xFFFFFFFE, 1, 0xFE, 0x01FE, 0x800001FE, 0xFFFFFFFF]


@pytest.mark.parametrize(
    ("wait", "landed"),
    [
        ("", 0),
        ("cp.async.wait_group 2;", 0),
        ("cp.async.wait_group 1;", 1),
        ("cp.async.wait_group 0;", 2),
        ("cp.async.wait_all;", 3),
    ],
)
def test_a_copy_lands_only_at_the_wait_that_covers_it(unchecked_gpu, wait, landed):
    body = f"""{COPY_ADDRESSES}
        cp.async.ca.shared.global [%r1], [%rd0], 4; cp.async.commit_group;
        cp.async.ca.shared.global [%r1+4], [%rd0+4], 4; cp.async.commit_group;
        cp.async.ca.shared.global.L2::128B [%r1+8], [%rd0+8], 8;
        {wait} bar.sync 0; ld.shared.v4.u32 {{%r2, %r3, %r4, %r5}}, [%r1];
        mad.wide.u32 %rd1, %t, 16, %out; st.global.v4.u32 [%rd1], {{%r2, %r3, %r4, %r5}};"""
    out = run_probe(unchecked_gpu, body, source=counting_words(), words=128).reshape(32, 4)
    expected = counting_words().reshape(32, 4)
    expected[:, (0, 1, 2, 4)[landed] :] = POISON
    np.testing.assert_array_equal(out, expected)


def test_commit_groups_belong_to_threads(unchecked_gpu):
    body = f"""{COPY_ADDRESSES} cp.async.cg.shared.global [%r1], [%rd0], 16;
               setp.lt.u32 %p0, %t, 5; @%p0 cp.async.commit_group;
               cp.async.wait_group 0; ld.shared.u32 %r0, [%r1];"""
    results = thread_results(unchecked_gpu, body, source=counting_words())
    assert results == [0, 4, 8, 12, 16] + [POISON] * 27


def test_a_partial_copy_reads_only_its_source_size(gpu):
    body = f"""{TILE} mad.lo.u32 %r1, %t, 16, %r1; min.u32 %r2, %t, 13;
               cp.async.cg.shared.global [%r1], [%in], 16, %r2; cp.async.wait_all;
               ld.shared.v2.u64 {{%rd1, %rd2}}, [%r1];
               mad.wide.u32 %rd0, %t, 16, %out; st.global.v2.u64 [%rd0], {{%rd1, %rd2}};"""
    out = run_probe(gpu, body, source=np.ones(13, np.uint8), words=128).view(np.uint8)
    sizes = np.minimum(np.arange(32), 13)
    np.testing.assert_array_equal(out.reshape(32, 16), np.arange(16) < sizes[:, None])
    assert gpu.counters().global_bytes_read == sizes.sum()


def test_an_ignored_source_may_be_any_address(gpu):
    body = f"""{COPY_ADDRESSES} setp.ne.u32 %p0, %t, 0;
               createpolicy.fractional.L2::evict_first.b64 %rd1, 1.0;
               cp.async.ca.shared.global.L2::cache_hint [%r1], [%rd0], 4, %p0, %rd1;
               cp.async.wait_all; ld.shared.u32 %r0, [%r1];"""
    assert thread_results(gpu, body, source=np.array([9], np.uint32)) == [9] + [0] * 31


@pytest.mark.parametrize(
    ("instruction", "start", "end"),
    [
        ("red.global.add.u32 [%in], %t", 4, 500),
        ("red.global.min.s32 [%in], %r1", 4, 0xFFFFFFF0),
        ("red.max.u32 [%in], %r1", 4, 0xFFFFFFFF),
        ("red.global.inc.u32 [%in], 9", 4, 6),
        ("red.global.dec.u32 [%in], 9", 4, 2),
        ("red.global.xor.b32 [%in], %r1", 4, 4),
        ("red.global.add.noftz.f16x2 [%in], 0x40003C00", 0, 0x54005000),
        ("red.global.add.f32 [%in], 0f00000001", 0, 0),
        ("atom.acq_rel.gpu.global.cas.b32 %r0, [%in], %t, %r2", 4, 32),
    ],
)
def test_atomic_operations(gpu, instruction, start, end):
    word = np.array([start], np.uint32)
    run_probe(gpu, f"sub.s32 %r1, %t, 16; add.u32 %r2, %t, 1; {instruction};", source=word)
    assert word[0] == end


def tickets(gpu, seed, delay):
    body = f"""mov.u32 %r1, %ctaid.x; and.b32 %r2, %r1, 1; mad.lo.u32 %r2, %r2, {delay}, 20001;
        idle: sub.u32 %r2, %r2, 1; setp.ne.u32 %p0, %r2, 0; @%p0 bra idle;
              atom.global.add.u32 %r0, [%in], 1;
              mad.wide.u32 %rd0, %r1, 4, %out; st.global.u32 [%rd0], %r0;"""
    with settings(gpu, seed):
        out = run_probe(gpu, body, source=np.zeros(1, np.uint32), words=40, block=1, grid=40)
    return out.tolist()


def test_the_seed_alone_orders_the_atomics_of_blocks(gpu):
    order = tickets(gpu, seed=0, delay=0)
    assert sorted(order) == list(range(40)) != order
    assert tickets(gpu, seed=0, delay=-20000) == order
    assert tickets(gpu, seed=1, delay=0) != order


def test_bytes_and_instructions_are_counted_for_active_lanes_and_warps(gpu):
    body = """setp.lt.u32 %p0, %t, 5; @%p0 ld.global.v4.u32 {%r0, %r1, %r2, %r3}, [%in];
              st.global.u16 [%mine], %t;"""
    run_probe(gpu, body, source=counting_words(), block=40, grid=3)
    counters = gpu.counters()
    assert counters.global_bytes_read == 3 * 5 * 16
    assert counters.global_bytes_written == 3 * 40 * 2
    assert counters.warp_instructions == 3 * 2 * (PROBE_INSTRUCTIONS + 3)
    assert counters.tensor_instructions == counters.shared_bank_conflicts == 0


LOAD_16 = "ld.shared.v4.u32 {%r2, %r3, %r4, %r5}, [%r1]"
LOAD_MATRICES = "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%r2, %r3, %r4, %r5}, [%r1]"


@pytest.mark.parametrize(
    ("instruction", "stride", "conflicts"),
    [
        ("ld.shared.u32 %r2, [%r1]", 0, 0),
        ("ld.shared.u32 %r2, [%r1]", 4, 0),
        ("ld.shared.u32 %r2, [%r1]", 8, 1),
        ("ld.shared.u32 %r2, [%r1]", 128, 31),
        ("ld.shared.u32 %r2, [%r1]", 132, 0),
        ("setp.lt.u32 %p0, %t, 3; @%p0 st.shared.u32 [%r1], 0", 128, 2),
        ("st.shared.u8 [%r1], %t", 1, 0),
        ("ld.shared.u64 %rd1, [%r1]", 8, 0),
        ("ld.shared.u64 %rd1, [%r1]", 16, 2),
        (LOAD_16, 16, 0),
        (LOAD_16, 32, 4),
        (LOAD_MATRICES, 128, 28),
        (LOAD_MATRICES, 144, 0),
        ("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%r2, %r3}, [%r1]", 64, 6),
        ("cp.async.cg.shared.global [%r1], [%in], 16", 64, 12),
    ],
)
def test_bank_conflicts(unchecked_gpu, instruction, stride, conflicts):
    gpu = unchecked_gpu
    body = f"{TILE} mad.lo.u32 %r1, %t, {stride}, %r1; {instruction};"
    run_probe(gpu, body, source=counting_words())
    assert gpu.counters().shared_bank_conflicts == conflicts


def test_counters_respect_an_older_callers_struct_size(gpu):
    run_probe(gpu, "")
    counters = Counters(struct_size=16, tensor_instructions=77)
    gpu.call("tilefuse_sim_last_launch_counters", ctypes.byref(counters))
    assert (counters.warp_instructions, counters.tensor_instructions) == (PROBE_INSTRUCTIONS, 77)
