"""Counters by PTX line, and the record of instruction forms."""

import ctypes

import hopper_probe as hp
import numpy as np
import pytest
from ptx_probe import probe, run_probe

FIELDS = ("line", "executions", "global_sectors", "shared_bank_conflicts", "divergent_branches")
SOURCE = np.zeros(4096, np.uint32)


def counters_at(gpu, ptx, text):
    """The counters of the line that holds `text`, or None if it never ran."""
    count = ctypes.c_uint64()
    gpu.call("tilefuse_sim_last_launch_lines", 0, None, ctypes.byref(count))
    lines = np.zeros(count.value, [(name, np.uint64) for name in FIELDS])
    gpu.call("tilefuse_sim_last_launch_lines", len(lines), lines, ctypes.byref(count))
    number = next(n for n, line in enumerate(ptx.splitlines(), 1) if text in line)
    return next((row for row in lines if row["line"] == number), None)


def forms(gpu):
    function = gpu.library.tilefuse_sim_last_launch_forms
    function.restype = ctypes.c_char_p
    return function().decode().splitlines()


@pytest.mark.parametrize(
    ("index", "sectors"),
    [
        ("mov.u32 %r1, 0;", 1),
        ("mov.u32 %r1, %t;", 4),
        ("add.u32 %r1, %t, 1;", 5),
        ("sub.u32 %r1, 31, %t;", 4),
        ("mul.lo.u32 %r1, %t, 8;", 32),
        ("rem.u32 %r1, %t, 3; mul.lo.u32 %r1, %r1, 100;", 3),
    ],
)
def test_sectors(gpu, index, sectors):
    body = f"{index} mad.wide.u32 %rd0, %r1, 4, %in;\nld.global.u32 %r0, [%rd0];"
    run_probe(gpu, body, source=SOURCE, grid=5)
    line = counters_at(gpu, probe(body), "ld.global")
    assert (line["executions"], line["global_sectors"]) == (5, 5 * sectors)


def test_sectors_of_a_bulk_copy(newest_gpu):
    body = f"""{hp.init(1)} {hp.expect(64)}
        {hp.bulk_load(64, source="%in+16")}
        bar.sync 0; {hp.wait()}"""
    hp.run(newest_gpu, body)
    assert counters_at(newest_gpu, hp.module(body), "cp.async")["global_sectors"] == 3


def test_bank_conflicts_are_charged_to_their_line(gpu):
    body = """.shared .u32 tile[1024]; mad.lo.u32 %r1, %t, 16, tile; mad.lo.u32 %r2, %t, 20, tile;
        st.shared.u32 [%r1], 0;
        st.shared.u32 [%r2+1024], 0;"""
    run_probe(gpu, body, grid=2)
    assert counters_at(gpu, probe(body), "[%r1]")["shared_bank_conflicts"] == 6
    assert counters_at(gpu, probe(body), "[%r2")["shared_bank_conflicts"] == 0
    assert gpu.counters().shared_bank_conflicts == 6


def test_only_branches_that_split_a_warp_diverge(gpu):
    body = """setp.lt.u32 %p0, %t, 40; setp.lt.u32 %p1, %t, 32;
        @%p0 bra one;
        one: @%p1 bra two;
        two: bra end;
        mov.u32 %r0, 77;
        end:"""
    run_probe(gpu, body, block=96)
    assert counters_at(gpu, probe(body), "bra one")["divergent_branches"] == 1
    assert counters_at(gpu, probe(body), "bra two")["divergent_branches"] == 0
    assert counters_at(gpu, probe(body), "77") is None


def test_forms_are_those_that_ran_in_one_spelling(gpu):
    body = """bar.sync 0; barrier.cta.sync.aligned 0; bar.sync 1, 32;
        shfl.sync.up.b32 %r0, %t, 1, 0, -1;
        setp.gt.u32 %p0, %t, 99; @%p0 cvt.rn.f32.u32 %r0, %t; cvt.rz.f32.u32 %r0, %t;"""
    run_probe(gpu, body)
    assert forms(gpu) == [
        "barrier.sync.aligned",
        "barrier.sync.aligned counted",
        "cvt.rz.f32.u32",
        "shfl.sync.up.b32",
    ]


def test_a_tensor_copy_has_a_form_for_each_mode_of_its_map(newest_gpu, tmp_path, monkeypatch):
    gpu, tensor, log = newest_gpu, np.zeros((8, 16), np.float32), tmp_path / "forms"
    monkeypatch.setenv("TILEFUSE_SIM_FORMS", str(log))
    opcode = f"cp.async.bulk.tensor.2d.shared::cluster.global.{hp.MBARRIER_SIGNAL}"
    body = f"""{hp.init(1)} {hp.expect(512)}
        @%first {opcode}.tile [%tile], [%map, {{0, 0}}], [bars];
        bar.sync 0; {hp.wait()}"""
    for layout in ({"swizzle": 64}, {"nan_fill": True}):
        hp.run(gpu, body, tensor_map=gpu.tensor_map(gpu.upload(tensor), tensor, (8, 16), **layout))
    logged = [form for form in log.read_text().splitlines() if form.startswith("cp.")]
    assert logged == [f"{opcode} swizzle=64B", f"{opcode} swizzle=none nan-fill"]
