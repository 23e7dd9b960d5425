"""Divergence, barriers, and the instructions that work across a warp."""

import numpy as np
import pytest
from ml_dtypes import bfloat16
from ptx_probe import POISON, PROBE_INSTRUCTIONS, run_probe, thread_results

ALL = 0xFFFFFFFF
EVEN, ODD = 0x55555555, 0xAAAAAAAA
IS_ODD = "and.b32 %r1, %t, 1; setp.eq.u32 %p0, %r1, 1;"


def test_each_side_of_a_branch_runs_with_its_own_lanes(gpu):
    body = f"""{IS_ODD} @%p0 bra odd;
               activemask.b32 %r0; bra join;
          odd: activemask.b32 %r0;
         join:"""
    assert thread_results(gpu, body) == [EVEN, ODD] * 16


def test_lanes_reconverge_after_a_block_placed_out_of_line(gpu):
    body = f"""{IS_ODD} @%p0 bra rare;
         join: activemask.b32 %r0; st.global.u32 [%mine], %r0; ret;
         rare: add.u32 %r2, %t, 1; bra join;"""
    assert run_probe(gpu, body).tolist() == [ALL] * 32
    assert gpu.counters().warp_instructions == PROBE_INSTRUCTIONS - 1 + 8


def test_lanes_reconverge_after_loops_of_different_lengths(gpu):
    body = """mov.u32 %r1, 0; mov.u32 %r2, 0; bra head;
        done: activemask.b32 %r3; add.u32 %r0, %r2, %r3; bra end;
        head: setp.ge.u32 %p0, %r1, %t; @%p0 bra done;
              add.u32 %r1, %r1, 1; add.u32 %r2, %r2, %r1; bra head;
         end:"""
    assert thread_results(gpu, body) == [(t * (t + 1) // 2 - 1) & ALL for t in range(32)]


def test_indexed_branch(gpu):
    body = """rem.u32 %r1, %t, 3;
        list: .branchtargets a, b, c;
              brx.idx %r1, list;
           a: mov.u32 %r0, 10; bra end;
           b: mov.u32 %r0, 20; bra end;
           c: mov.u32 %r0, 30;
         end:"""
    assert thread_results(gpu, body) == [10 * (1 + t % 3) for t in range(32)]


def test_a_lock_is_passed_between_lanes_and_warps(gpu):
    body = """.shared .u32 lock; st.shared.u32 [lock], 0; bar.sync 0;
        spin: atom.shared.cas.b32 %r1, [lock], 0, 1; setp.ne.u32 %p0, %r1, 0; @%p0 bra spin;
              ld.volatile.global.u32 %r2, [%out]; add.u32 %r2, %r2, 1;
              st.volatile.global.u32 [%out], %r2; atom.shared.exch.b32 _, [lock], 0;"""
    assert run_probe(gpu, body, block=34)[0] == 34


def test_a_spinning_warp_lets_a_later_warp_run(gpu):
    body = """setp.lt.u32 %p0, %t, 32; @!%p0 st.volatile.global.u32 [%in], 7;
        spin: ld.volatile.global.u32 %r0, [%in]; setp.eq.u32 %p1, %r0, 0; @%p1 bra spin;"""
    assert thread_results(gpu, body, source=np.zeros(1, np.uint32), block=64) == [7] * 64


def test_barrier_orders_warps_and_ignores_exited_threads(gpu):
    body = """.shared .u32 slots[70];
              setp.ge.u32 %p0, %t, 70; @%p0 exit;
              mov.u32 %r1, slots; mad.lo.u32 %r2, %t, 4, %r1; st.shared.u32 [%r2], %t;
              bar.sync 0;
              mad.lo.u32 %r2, %t, -4, %r1; ld.shared.u32 %r0, [%r2+276];"""
    assert thread_results(gpu, body, block=128) == [*range(69, -1, -1), *[0] * 58]


def test_named_barrier_hands_data_from_producer_to_consumer(gpu):
    body = """.shared .u32 slot; mov.u32 %r0, 0;
              setp.ge.u32 %p0, %t, 64; @%p0 bra producer;
              setp.ge.u32 %p0, %t, 32; @%p0 bra end;
              bar.sync 3, 64; ld.shared.u32 %r0, [slot]; bra end;
    producer: st.shared.u32 [slot], 9; bar.arrive 3, 64;
         end:"""
    assert thread_results(gpu, body, block=96) == [9] * 32 + [0] * 64


@pytest.mark.parametrize("barrier", ["barrier.sync 0", "bar.warp.sync -1"])
def test_unaligned_barriers_meet_across_branches(gpu, barrier):
    body = f""".shared .u32 slots[2]; {IS_ODD} @%p0 bra odd;
               st.shared.u32 [slots], 1; {barrier}; ld.shared.u32 %r0, [slots+4]; bra end;
          odd: st.shared.u32 [slots+4], 2; {barrier}; ld.shared.u32 %r0, [slots];
          end:"""
    assert thread_results(gpu, body) == [2, 1] * 16


def test_barrier_reductions(gpu):
    body = """setp.lt.u32 %p0, %t, 37; bar.red.popc.u32 %r0, 0, %p0;
              bar.red.and.pred %p1, 0, %p0; bar.red.or.pred %p2, 0, !%p0;
              @%p1 add.u32 %r0, %r0, 100; @%p2 add.u32 %r0, %r0, 1000;"""
    assert thread_results(gpu, body, block=80) == [1037] * 80


@pytest.mark.parametrize(
    ("mode", "b", "c", "source_of"),
    [
        ("up", 3, 0, lambda t: t - 3 if t >= 3 else None),
        ("down", 3, 31, lambda t: t + 3 if t < 29 else None),
        ("down", 2, 0x181F, lambda t: t + 2 if t % 8 < 6 else None),
        ("bfly", 5, 31, lambda t: t ^ 5),
        ("idx", 9, 0x1C1F, lambda t: t // 4 * 4 + 1),
    ],
)
def test_shuffle(gpu, mode, b, c, source_of):
    body = f"shfl.sync.{mode}.b32 %r0|%p0, %t, {b}, {c}, -1; @!%p0 add.u32 %r0, %r0, 100;"
    expected = [t + 100 if source_of(t) is None else source_of(t) for t in range(32)]
    assert thread_results(gpu, body) == expected


def test_shuffle_from_an_exited_lane_gives_poison(gpu):
    body = f"{IS_ODD} @%p0 exit; shfl.sync.bfly.b32 %r0, %t, 1, 31, -1;"
    assert thread_results(gpu, body) == [POISON, 0] * 16


@pytest.mark.parametrize(
    ("instruction", "low_half", "high_half"),
    [
        ("vote.sync.ballot.b32 %r0, !%p1, %r2", 0, 0xFFF00000),
        ("vote.sync.all.pred %p2, %p1, %r2; selp.u32 %r0, 1, 0, %p2", 1, 0),
        ("vote.sync.any.pred %p2, !%p1, %r2; selp.u32 %r0, 1, 0, %p2", 0, 1),
        ("vote.sync.uni.pred %p2, !%p1, %r2; selp.u32 %r0, 1, 0, %p2", 1, 0),
        ("redux.sync.add.u32 %r0, %t, %r2", 120, 376),
        ("redux.sync.min.s32 %r0, %r3, %r2", -20 & ALL, -4 & ALL),
        ("redux.sync.min.u32 %r0, %r3, %r2", -20 & ALL, 0),
        ("redux.sync.or.b32 %r0, %t, %r2", 15, 31),
        ("match.any.sync.b32 %r0, %r2, -1", 0xFFFF, 0xFFFF0000),
        ("selp.u32 %r4, 1, 0, %p1; match.all.sync.b32 %r0, %r4, %r2", 0xFFFF, 0),
    ],
)
def test_half_warps_vote_and_reduce_separately(gpu, instruction, low_half, high_half):
    body = f"""setp.lt.u32 %p0, %t, 16; selp.b32 %r2, 0xFFFF, 0xFFFF0000, %p0;
               setp.lt.u32 %p1, %t, 20; sub.s32 %r3, %t, 20; {instruction};"""
    assert thread_results(gpu, body) == [low_half] * 16 + [high_half] * 16


@pytest.mark.parametrize(
    ("instructions", "transposes"),
    [
        ("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [%r2]", False),
        ("ldmatrix.sync.aligned.m8n8.x1.trans.shared.b16 {%r0}, [%r2]", True),
        ("movmatrix.sync.aligned.m8n8.trans.b16 %r0, %r3", True),
    ],
)
def test_one_matrix(gpu, instructions, transposes):
    # Only the first eight lanes of the ldmatrix hold valid addresses.
    body = f""".shared .align 16 .b16 tile[64]; mov.u32 %r1, tile;
               mad.wide.u32 %rd0, %t, 4, %in; ld.global.u32 %r3, [%rd0];
               mad.lo.u32 %r2, %t, 4, %r1; st.shared.u32 [%r2], %r3; bar.sync 0;
               mad.lo.u32 %r2, %t, 16, %r1; {instructions};"""
    matrix = np.arange(64, dtype=np.uint16).reshape(8, 8)
    result = np.uint32(thread_results(gpu, body, source=matrix)).view(np.uint16).reshape(8, 8)
    np.testing.assert_array_equal(result, matrix.T if transposes else matrix)


@pytest.mark.parametrize(
    ("name", "dtype", "k"), [("f16", np.float16, 8), ("bf16", bfloat16, 8), ("tf32", np.float32, 4)]
)
def test_the_shallow_mma_shapes(gpu, name, dtype, k):
    rng = np.random.default_rng(0)
    a, b = rng.integers(-9, 9, (16, k)), rng.integers(-9, 9, (k, 8))
    # In these shapes a register's lanes, in order, list the rows of A or the columns of B.
    fragments = np.concatenate([a, b.T]).astype(dtype)
    body = f"""mad.wide.u32 %rd0, %t, 4, %in; mov.f32 %r7, 100.0;
               ld.global.b32 %r4, [%rd0]; ld.global.b32 %r5, [%rd0+128];
               ld.global.b32 %r6, [%rd0+256];
               mma.sync.aligned.m16n8k{k}.row.col.f32.{name}.{name}.f32
                   {{%r0, %r1, %r2, %r3}}, {{%r4, %r5}}, {{%r6}}, {{%r7, %r7, %r7, %r7}};
               mad.wide.u32 %rd1, %t, 8, %out;
               st.global.v2.b32 [%rd1], {{%r0, %r1}}; st.global.v2.b32 [%rd1+256], {{%r2, %r3}};"""
    result = run_probe(gpu, body, source=fragments, words=128).view(np.float32)
    np.testing.assert_array_equal(result.reshape(16, 8), a @ b + 100)
    assert gpu.counters().tensor_instructions == 1
