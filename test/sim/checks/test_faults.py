"""Kernels that fault. A fault poisons its process, so each runs in a new one."""

import ctypes

import cuda_driver as cu
import numpy as np
import pytest
from ptx_probe import in_new_process, probe, run_probe

SHARED = ".shared .align 16 .b8 tile[64];"
LOW_HALF = "setp.lt.u32 %p0, %t, 16;"


def outcome(body, block=32, grid=1):
    """Runs `body` with a 50-byte input, and returns the status and message."""
    with cu.Driver() as gpu:
        try:
            run_probe(gpu, body, source=np.zeros(50, np.uint8), block=block, grid=grid)
        except cu.DriverError as error:
            return error.status, error.message
    return 0, ""


FAULTS = {
    cu.ILLEGAL_ADDRESS: [
        ("ld.global.u8 %r0, [%in+50];", "offset 50 of an allocation of 50 bytes"),
        ("st.global.u32 [%in+48], 0;", "global write of 4 bytes"),
        ("ld.u8 %r0, [%in+-1];", "offset -1 of an allocation"),
        ("red.global.add.u32 [0], 1;", "near no live allocation"),
        (f"{SHARED} ld.shared.u8 %r0, [tile+64];", "offset 64 of 64 bytes"),
        (f"{SHARED} st.shared.u32 [0], 0;", "shared write"),
        (".local .u32 own[2]; st.local.u32 [own+8], 0;", "local write"),
        ("ld.param.u32 %r0, [in+8];", "param read"),
        ("ld.const.u32 %r0, [0];", "const read"),
        (f"{SHARED} cp.async.cg.shared.global [tile], [%in+48], 16, 3;", "read of 3 bytes"),
        (f"{SHARED} ldmatrix.sync.aligned.m8n8.x1.shared.b16 {{%r0}}, [tile+64];", "offset 64"),
    ],
    cu.MISALIGNED_ADDRESS: [
        ("ld.global.v4.u32 {%r0, %r1, %r2, %r3}, [%in+8];", "multiple of 16"),
        (f"{SHARED} st.shared.u16 [tile+1], %h0;", "multiple of 2"),
        (f"{SHARED} cp.async.ca.shared.global [tile], [%in+4], 8, 2;", "multiple of 8"),
        (f"{SHARED} ldmatrix.sync.aligned.m8n8.x1.shared.b16 {{%r0}}, [tile+8];", "multiple of 16"),
    ],
    cu.INVALID_ADDRESS_SPACE: [
        (".local .u32 own; atom.add.u32 %r0, [own], 1;", "local atomic"),
    ],
    cu.ILLEGAL_INSTRUCTION: [
        ("bar.sync 16;", "no barrier 16"),
        (f"{SHARED} cp.async.ca.shared.global [tile], [%in], 4, 5;", "source size 5"),
        (f"{LOW_HALF} @%p0 bra.uni end; end:", "marked .uni diverged"),
        ("shfl.sync.idx.b32 %r0, %t, 0, 31, 0xFFFF;", "not in its own member mask"),
    ],
    cu.LAUNCH_FAILED: [
        ("trap;", "trapped"),
        ("shr.u32 %r0, %t, 5; bar.sync %r0;", "deadlock: barrier 0 has 1 of the 2 warps"),
        ("bar.sync 0, 96;", "deadlock: barrier 0 has 2 of the 3 warps"),
        (f"{LOW_HALF} @%p0 bar.sync 0; bar.sync 0;", "deadlock: lanes"),
        (f"{LOW_HALF} @%p0 movmatrix.sync.aligned.m8n8.trans.b16 %r0, %t;", "lanes 0xffff0000"),
    ],
}


@pytest.mark.parametrize(
    ("status", "body", "text"), [(s, *case) for s, cases in FAULTS.items() for case in cases]
)
def test_fault(status, body, text):
    actual, message = in_new_process(outcome, body, 64)
    assert actual == status
    assert text in message


def test_the_last_byte_of_an_allocation_is_in_bounds():
    assert outcome("ld.global.u8 %r0, [%in+49];") == (0, "")


def test_the_message_places_the_first_fault_in_the_grid():
    store = "@%p0 st.global.u8 [%rd0], 0;"
    body = f"""mov.u32 %r0, %ctaid.y; setp.ge.u32 %p0, %r0, 2; mad.wide.u32 %rd0, %t, 1, %in;
               {store}"""
    line = next(n for n, text in enumerate(probe(body).splitlines(), 1) if store in text)
    _, message = in_new_process(outcome, body, 64, (3, 9))
    assert message.startswith(f"kernel probe, PTX line {line}, block (0,2,0), thread (50,0,0): ")
    assert message.endswith(store)


def test_turning_checks_off_keeps_the_bounds_checks():
    off = {"TILEFUSE_SIM_CHECKS": "off"}
    assert in_new_process(outcome, f"{LOW_HALF} @%p0 bra.uni end; end:", environment=off)[0] == 0
    status, _ = in_new_process(outcome, "ld.global.u8 %r0, [%in+50];", environment=off)
    assert status == cu.ILLEGAL_ADDRESS


def statuses_after_using_freed_memory():
    result = ctypes.byref(ctypes.c_uint64())
    with cu.Driver() as gpu:
        freed = gpu.allocate(128)
        gpu.call("cuMemFree_v2", freed)
        live = gpu.allocate(128)
        gpu.launch(gpu.function(probe("st.global.u32 [%mine], 0;")), [freed, 0])
        statuses = [
            gpu.status("cuStreamSynchronize", 0),
            gpu.status("cuCtxSynchronize"),
            gpu.status("cuMemAlloc_v2", result, 4),
            gpu.status("cuMemcpyDtoH_v2", result, live, 4),
        ]
    return [*statuses, gpu.status("cuDevicePrimaryCtxRetain", result, 0)]


def test_a_fault_surfaces_later_and_outlives_its_context():
    assert in_new_process(statuses_after_using_freed_memory) == [cu.ILLEGAL_ADDRESS] * 5
