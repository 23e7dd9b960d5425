"""The seeded order of warps and blocks, and blocks that wait for each other."""

import cuda_driver as cu
import numpy as np
import pytest
from ptx_probe import in_new_process, run_probe, settings, thread_results

GRID_BARRIER = """setp.eq.u32 %p0, %t, 0; @%p0 red.release.gpu.global.add.u32 [%in], 1;
    spin: ld.acquire.gpu.global.u32 %r0, [%in]; setp.lt.u32 %p1, %r0, %nctaid.x; @%p1 bra spin;
    st.global.u32 [%out], %r0;"""


def counter():
    return np.zeros(1, np.uint32)


def test_the_seed_orders_the_warps(gpu):
    def order(seed):
        with settings(gpu, seed):
            body = "atom.global.add.u32 %r0, [%in], 1;"
            return thread_results(gpu, body, source=counter(), block=512)

    assert order(0) == order(0) != order(1) != list(range(512))


def test_the_seed_decides_an_unset_predicate(gpu):
    values = set()
    for seed in (0, 1):
        with settings(gpu, seed):
            values.update(thread_results(gpu, "selp.u32 %r0, 1, 0, %p0;"))
    assert values == {0, 1}


@pytest.mark.parametrize(("seed", "first_word"), [(0, 0x7FFF7FFF), (1, 9)])
def test_the_seed_makes_a_copy_late_or_early(gpu, seed, first_word):
    body = (
        ".shared .u32 slot; cp.async.ca.shared.global [slot], [%in], 4; ld.shared.u32 %r0, [slot];"
    )
    with settings(gpu, seed, checks=False):
        assert thread_results(gpu, body, source=np.uint32([9]), block=1) == [first_word]


def test_each_block_may_wait_for_the_one_before(gpu):
    body = """spin: ld.acquire.gpu.global.u32 %r0, [%in];
        setp.ne.u32 %p0, %r0, %ctaid.x; @%p0 bra spin;
        add.u32 %r0, %r0, 1; st.global.u32 [%out], %r0; st.release.gpu.global.u32 [%in], %r0;"""
    assert run_probe(gpu, body, source=counter(), block=1, grid=300)[0] == 300


def meet(blocks):
    """Two of these blocks fit on each of the device's 108 multiprocessors."""
    with cu.Driver("sm_80") as gpu:
        try:
            return int(run_probe(gpu, GRID_BARRIER, source=counter(), block=1024, grid=blocks)[0])
        except cu.DriverError as error:
            return error.message


def test_a_grid_barrier_needs_every_block_to_be_resident():
    assert in_new_process(meet, 216) == 216
    assert "deadlock: the thread spins" in in_new_process(meet, 217)
