"""mbarriers, clusters, and Hopper's other ways for threads to cooperate."""

import hopper_probe as hp
import numpy as np
import pytest
from ptx_probe import probe


def results(gpu, body, **options):
    return hp.run_with_each_seed(gpu, body + hp.SAVE, **options).tolist()


def test_a_phase_needs_its_arrivals_and_its_bytes(newest_gpu):
    steps = [
        "mbarrier.arrive.expect_tx.shared.b64 %rd0, [bars], 48;",
        "mbarrier.arrive.shared.b64 _, [bars], 2;",
        "mbarrier.complete_tx.shared.b64 [bars], 32;",
        "mbarrier.complete_tx.shared.b64 [bars], 16;",
        "mbarrier.arrive_drop.shared.b64 _, [bars], 2;",
        """mbarrier.arrive.shared.b64 _, [bars];
        mbarrier.test_wait.parity.shared.b64 %p1, [bars], 1;""",
        "mbarrier.arrive.shared.b64 _, [bars];",
    ]
    body = hp.init(3) + "".join(
        f"""{step} mbarrier.test_wait.parity.shared.b64 %p0, [bars], 0;
        @%p0 or.b32 %r0, %r0, {1 << bit};"""
        for bit, step in enumerate(steps)
    )
    assert results(newest_gpu, body, block=1) == [0b1011000]


def test_a_state_names_its_phase_and_pending_count(newest_gpu):
    body = f"""{hp.init(5)} cvta.shared.u64 %rd1, bars;
        mbarrier.arrive.noComplete.b64 %rd0, [%rd1], 2; mbarrier.pending_count.b64 %r0, %rd0;
        mbarrier.test_wait.b64 %p0, [%rd1], %rd0; @%p0 add.u32 %r0, %r0, 10;
        mbarrier.arrive.b64 _, [%rd1], 3;
        mbarrier.test_wait.b64 %p0, [%rd1], %rd0; @%p0 add.u32 %r0, %r0, 100;"""
    assert results(newest_gpu, body, block=1) == [105]


@pytest.mark.parametrize("consumer", [32, 1], ids=["another warp", "another lane"])
def test_a_buffer_is_passed_back_and_forth(newest_gpu, consumer):
    body = f"""{hp.init(1)} {hp.init(1, "bars+8")} bar.sync 0; mov.u32 %r1, 0;
        setp.eq.u32 %p0, %t, {consumer}; @%p0 bra consume; @!%first bra end;
    produce: and.b32 %r2, %r1, 1; xor.b32 %r2, %r2, 1; {hp.wait("%r2", "bars+8")}
        mad.wide.u32 %rd0, %r1, 16, %in; {hp.expect(16)} {hp.bulk_load(16, source="%rd0")}
        add.u32 %r1, %r1, 1; setp.lt.u32 %p1, %r1, 9; @%p1 bra produce; bra end;
    consume: and.b32 %r2, %r1, 1; neg.s32 %r2, %r2; {hp.wait("%r2")}
        ld.shared.u32 %r3, [%tile]; add.u32 %r0, %r0, %r3; mbarrier.arrive.shared.b64 _, [bars+8];
        add.u32 %r1, %r1, 1; setp.lt.u32 %p1, %r1, 9; @%p1 bra consume;
    end:"""
    assert results(newest_gpu, body, block=64)[consumer] == 4 * sum(range(9))


@pytest.mark.parametrize(
    "arrival",
    [
        "cp.async.mbarrier.arrive.noinc.shared.b64 [bars];",
        "cp.async.mbarrier.arrive.shared.b64 [bars]; mbarrier.arrive.shared.b64 _, [bars];",
    ],
)
def test_an_mbarrier_tracks_ordinary_copies(newest_gpu, arrival):
    body = f"""{hp.init(64)} bar.sync 0; mad.wide.u32 %rd0, %t, 4, %in;
        cp.async.ca.shared.global [%slot], [%rd0], 4; {arrival} {hp.wait()}
        xor.b32 %r1, %slot, 128; ld.shared.u32 %r0, [%r1];"""
    assert results(newest_gpu, body, block=64) == [t ^ 32 for t in range(64)]


def test_a_copy_completes_while_a_warp_spins_on_memory(newest_gpu):
    body = f"""{hp.init(1)} st.shared.u32 [%tile+64], 0; bar.sync 0;
        setp.lt.u32 %p0, %t, 32; @!%p0 bra spin;
        {hp.expect(16)} {hp.bulk_load(16)} {hp.wait()} st.volatile.shared.u32 [%tile+64], 5;
        spin: ld.volatile.shared.u32 %r0, [%tile+64]; setp.eq.u32 %p0, %r0, 0; @%p0 bra spin;"""
    assert results(newest_gpu, body, block=64) == [5] * 64


def test_failed_waits_between_useful_work_are_no_deadlock(newest_gpu):
    body = f"""{hp.init(1)} again: mbarrier.test_wait.parity.shared.b64 %p0, [bars], 0;
        add.u32 %r0, %r0, 1; {hp.SAVE} setp.lt.u32 %p1, %r0, 10000; @%p1 bra again;"""
    assert results(newest_gpu, body, block=1) == [10000]


def test_elect_picks_the_lowest_member(newest_gpu):
    body = """setp.lt.u32 %p0, %t, 5; selp.b32 %r1, 0x1f, 0xffffffe0, %p0;
        elect.sync %r0|%p1, %r1; @%p1 add.u32 %r0, %r0, 100;"""
    assert results(newest_gpu, body) == [100, 0, 0, 0, 0, 105] + [5] * 26


@pytest.mark.parametrize("count", [1, 2, 4])
@pytest.mark.parametrize("transpose", ["", ".trans"])
def test_stmatrix(newest_gpu, count, transpose):
    registers = ", ".join(f"%a{index}" for index in range(count))
    body = f"""mad.wide.u32 %rd0, %t, 4, %in; mad.lo.u32 %r1, %t, 16, %tile;
        {"".join(f"ld.global.u32 %a{index}, [%rd0+{128 * index}];" for index in range(count))}
        stmatrix.sync.aligned.m8n8.x{count}{transpose}.shared.b16 [%r1], {{{registers}}};
        {hp.copy_words(32 * count, 32, to_shared=False)}"""
    matrices = np.arange(64 * count, dtype=np.uint16).reshape(count, 8, 8)
    actual = hp.run(newest_gpu, body, matrices, words=32 * count).view(np.uint16)
    np.testing.assert_array_equal(actual, (matrices.mT if transpose else matrices).ravel())


def test_cluster_special_registers(newest_gpu):
    names = ("ctaid", "clusterid", "cluster_ctaid", "nclusterid", "cluster_nctaid")
    values = [f"%{name}.{axis}" for name in names for axis in "xyz"]
    values += ["%cluster_ctarank", "%cluster_nctarank", "%r1"]
    body = f"""selp.u32 %r1, 1, 0, %is_explicit_cluster;
        mad.lo.u32 %r0, %ctaid.z, 6, %ctaid.y; mad.lo.u32 %r0, %r0, 4, %ctaid.x;
        mad.wide.u32 %rd0, %r0, 72, %out;
        {"".join(f"st.global.u32 [%rd0+{4 * i}], {value};" for i, value in enumerate(values))}"""
    out = np.zeros((2, 6, 4, 18), np.uint32)
    ptx = probe(body, directives=".reqnctapercluster 2, 3", target="sm_90")
    newest_gpu.run(newest_gpu.function(ptx), [out, 0], grid=(4, 6, 2), block=1)
    for z, y, x in np.ndindex(2, 6, 4):
        places = [x, y, z, x // 2, y // 3, z, x % 2, y % 3, 0]
        assert out[z, y, x].tolist() == [*places, 2, 2, 2, 2, 3, 1, y % 3 * 2 + x % 2, 6, 1]


@pytest.mark.parametrize(
    "read",
    [
        """mapa.shared::cluster.u32 %r2, %slot, %r1; ld.shared::cluster.u32 %r0, [%r2];
           getctarank.shared::cluster.u32 %r3, %r2;""",
        """cvt.u64.u32 %rd0, %slot; cvta.shared.u64 %rd0, %rd0; mapa.u64 %rd0, %rd0, %r1;
           ld.u32 %r0, [%rd0]; getctarank.u64 %r3, %rd0;""",
    ],
)
def test_each_lane_reads_a_different_block(newest_gpu, read):
    body = f"""mad.lo.u32 %r1, %rank, 100, %t; st.shared.u32 [%slot], %r1; {hp.CLUSTER_SYNC}
        add.u32 %r1, %t, %rank; and.b32 %r1, %r1, 3; {read} mad.lo.u32 %r0, %r3, 1000, %r0;
        {hp.CLUSTER_SYNC}"""
    expected = [(t + rank) % 4 * 1100 + t for rank in range(4) for t in range(32)]
    assert results(newest_gpu, body, blocks=4) == expected


def test_atomics_reach_another_block(newest_gpu):
    body = f"""st.shared.u32 [%tile], 0; {hp.CLUSTER_SYNC} mapa.shared::cluster.u32 %r1, %tile, 1;
        red.relaxed.cluster.shared::cluster.add.u32 [%r1], 1; {hp.CLUSTER_SYNC}
        ld.shared.u32 %r0, [%tile];"""
    assert results(newest_gpu, body, blocks=2, block=64) == [0] * 64 + [128] * 64


def test_multicast_fills_the_blocks_of_its_mask(newest_gpu):
    body = f"""{hp.init(1)} fence.mbarrier_init.release.cluster;
        barrier.cluster.arrive.relaxed; barrier.cluster.wait;
        setp.eq.and.u32 %p0, %rank, 1, %first; mov.b16 %h0, 0b1101;
        @%p0 cp.async.bulk.shared::cluster.global.{hp.MBARRIER_SIGNAL}.multicast::cluster
            [%tile], [%in], 128, [bars], %h0;
        setp.eq.u32 %p1, %rank, 1; @%p1 bra end;
        {hp.expect(128)} {hp.wait()} ld.shared.u32 %r0, [%slot]; end: {hp.CLUSTER_SYNC}"""
    assert results(newest_gpu, body, blocks=4) == [*range(32), *[0] * 32, *range(32), *range(32)]
    assert newest_gpu.counters().global_bytes_read == 128


def test_a_bulk_copy_between_blocks(newest_gpu):
    body = f"""{hp.init(1)} mad.lo.u32 %r1, %rank, 100, %t; st.shared.u32 [%slot], %r1;
        fence.proxy.async; {hp.CLUSTER_SYNC} xor.b32 %r1, %rank, 1;
        mapa.shared::cluster.u32 %r2, %tile, %r1; mapa.shared::cluster.u32 %r3, bars, %r1;
        @%first cp.async.bulk.shared::cluster.shared::cta.{hp.MBARRIER_SIGNAL}
        [%r2+128], [%tile], 128, [%r3];
        {hp.expect(128)} {hp.wait()} ld.shared.u32 %r0, [%slot+128]; {hp.CLUSTER_SYNC}"""
    assert results(newest_gpu, body, blocks=2) == [*range(100, 132), *range(32)]


def test_a_vector_atomic_adds_each_element(newest_gpu):
    body = """ld.global.v4.f32 {%a0, %a1, %a2, %a3}, [%in];
        atom.global.add.v4.f32 {%a3, %a2, %a1, %a0}, [%out], {%a0, %a1, %a2, %a3};
        setp.eq.u32 %p0, %t, 31; @%p0 st.global.v4.f32 [%out+16], {%a0, %a1, %a2, %a3};"""
    out = hp.run(newest_gpu, body, np.float32([1, 2, 3, 4]), words=8).view(np.float32)
    assert out.tolist() == [32, 64, 96, 128, 124, 93, 62, 31]
