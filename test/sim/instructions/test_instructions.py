"""Scalar instructions against values worked out from the PTX manual.

A case is an instruction, its result and its sources. Each operand's register
takes its width from the NumPy type of its value.
"""

import numpy as np
import pytest
from cuda_driver import Driver
from ml_dtypes import bfloat16 as bf16
from numpy import bool_ as pred
from numpy import float16 as f16
from numpy import float32 as f32
from numpy import float64 as f64
from numpy import int16 as s16
from numpy import int32 as s32
from numpy import int64 as s64
from numpy import uint16 as u16
from numpy import uint32 as u32
from numpy import uint64 as u64
from ptx_probe import in_new_process, probe, run_probe, thread_results

INF, NAN = float("inf"), float("nan")
TINY = f32(2.0**-140)
GPU_NAN = u32(0x7FFFFFFF)
YES, NO = pred(True), pred(False)


def pair(low, high, dtype=f16):
    return np.array([low, high], dtype).view(u32)[0]


INTEGER_CASES = [
    ("add.u16", u16(1), u16(0xFFFF), u16(2)),
    ("dp4a.u32.s32", s32(-255 + 6 + 10), u32(0xFF000002), u32(0xFF000003), s32(10)),
    ("dp2a.hi.s32.u32", s32(-255 + 6 + 10), u32(0xFFFF0002), u32(0xFF030909), s32(10)),
    ("add.s64", s64(1 << 32), s64((1 << 32) - 1), s64(1)),
    ("add.sat.s32", s32(2**31 - 1), s32(2**31 - 2), s32(5)),
    ("sub.sat.s32", s32(-(2**31)), s32(-(2**31) + 1), s32(5)),
    ("mul.lo.s16", s16(1), s16(-1), s16(-1)),
    ("mul.hi.s16", s16(-2), s16(-300), s16(300)),
    ("mul.hi.u32", u32(0xFFFFFFFE), u32(0xFFFFFFFF), u32(0xFFFFFFFF)),
    ("mul.hi.s32", s32(-1), s32(-2), s32(3)),
    ("mul.hi.u64", u64(2), u64(2**64 - 2), u64(3)),
    ("mul.hi.s64", s64(-(2**60)), s64(-(2**62)), s64(2**62)),
    ("mul.wide.s16", s32(-90000), s16(-300), s16(300)),
    ("mul.wide.u16", u32(0xFFFE0001), u16(0xFFFF), u16(0xFFFF)),
    ("mad.wide.s32", s64(5 - 2**32), s32(-(2**16)), s32(2**16), s64(5)),
    ("mad.hi.u32", u32(6), u32(2**16), u32(2**16), u32(5)),
    ("mad.hi.sat.s32", s32(2**31 - 1), s32(2**30), s32(2**30), s32(2**31 - 9)),
    ("mul24.lo.s32", s32(-3), s32(0xFFFFFF), s32(3)),
    ("mad24.hi.u32", u32(2**30 + 1), u32(2**23), u32(2**23), u32(1)),
    ("div.s32", s32(-3), s32(-7), s32(2)),
    ("div.s32", s32(-(2**31)), s32(-(2**31)), s32(-1)),
    ("rem.s64", s64(-1), s64(-7), s64(2)),
    ("min.s16", s16(-1), s16(-1), s16(1)),
    ("max.u64", u64(2**63), u64(2**63), u64(1)),
    ("abs.s16", s16(5), s16(-5)),
    ("abs.s32", s32(5), s32(5)),
    ("neg.s64", s64(-5), s64(5)),
    ("sad.s32", s32(17), s32(-3), s32(4), s32(10)),
    ("shl.b32", u32(0), u32(1), u32(32)),
    ("shl.b64", u64(2**40), u64(1), u32(40)),
    ("shr.s16", s16(-1), s16(-5), u32(99)),
    ("shr.u16", u16(0x4000), u16(0x8000), u32(1)),
    ("shr.s64", s64(-2), s64(-(2**41)), u32(40)),
    ("shf.l.wrap.b32", u32(0x2F), u32(0xF0000000), u32(2), u32(36)),
    ("shf.l.clamp.b32", u32(7), u32(7), u32(9), u32(36)),
    ("shf.r.clamp.b32", u32(9), u32(7), u32(9), u32(36)),
    ("shf.r.wrap.b32", u32(0x90000001), u32(0x10), u32(9), u32(4)),
    ("bfe.u32", u32(0xBC), u32(0xABCD), u32(4), u32(8)),
    ("bfe.s32", s32(-0x44), u32(0xABCD), u32(4), u32(8)),
    ("bfe.s32", s32(-1), u32(2**31), u32(40), u32(3)),
    ("bfe.s32", s32(0), s32(-1), u32(4), u32(0)),
    ("bfe.u64", u64(0xF), u64(2**64 - 1), u32(60), u32(9)),
    ("bfi.b32", u32(0xFFFF12FF), u32(0x412), u32(0xFFFFFFFF), u32(8), u32(8)),
    ("bfi.b64", u64(7), u64(1), u64(7), u32(64), u32(1)),
    ("szext.wrap.s32", s32(-2), u32(0x1E), u32(36)),
    ("bmsk.clamp.b32", u32(0xFFFFFFF0), u32(4), u32(40)),
    ("popc.b64", u32(33), u64(0x1FFFFFFFF)),
    ("clz.b32", u32(32), u32(0)),
    ("clz.b64", u32(23), u64(2**40)),
    ("brev.b32", u32(0xB0000000), u32(0xD)),
    ("bfind.s32", u32(2), s32(-6)),
    ("bfind.shiftamt.u64", u32(63), u64(1)),
    ("cnot.b16", u16(1), u16(0)),
    ("not.b64", s64(-6), s64(5)),
    ("not.pred", NO, YES),
    ("xor.pred", NO, YES, YES),
    ("prmt.b32", u32(0xFF885511), u32(0x44332211), u32(0x88776655), u32(0xF740)),
    ("prmt.b32.f4e", u32(0x66554433), u32(0x44332211), u32(0x88776655), u32(2)),
    ("prmt.b32.b4e", u32(0x77881122), u32(0x44332211), u32(0x88776655), u32(1)),
    ("prmt.b32.rc8", u32(0x44444444), u32(0x44332211), u32(0), u32(3)),
    ("prmt.b32.ecl", u32(0x44332222), u32(0x44332211), u32(0), u32(1)),
    ("prmt.b32.ecr", u32(0x33332211), u32(0x44332211), u32(0), u32(2)),
    ("prmt.b32.rc16", u32(0x44334433), u32(0x44332211), u32(0), u32(1)),
]

FLOAT_CASES = [
    ("add.f32", f32(1), f32(1), f32(2**-24)),
    ("add.rp.f32", f32(1 + 2**-23), f32(1), f32(2**-30)),
    ("sub.rz.f32", f32(1 - 2**-24), f32(1), f32(2**-30)),
    ("sub.rm.f64", f64(1 - 2**-53), f64(1), f64(2**-70)),
    ("add.f32", GPU_NAN, f32(INF), f32(-INF)),
    ("add.sat.f32", f32(0), f32(NAN), f32(1)),
    ("mul.sat.f32", f32(1), f32(2), f32(3)),
    ("mul.f32", TINY, f32(2**-70), f32(2**-70)),
    ("mul.ftz.f32", f32(-0.0), f32(-(2**-70)), f32(2**-70)),
    ("mul.ftz.f32", f32(0), TINY, f32(2**100)),
    ("fma.rn.f32", f32(2**-24), f32(1 + 2**-12), f32(1 + 2**-12), f32(-1 - 2**-11)),
    ("fma.rp.f32", f32(1 + 2**-23), f32(2**-20), f32(2**-20), f32(1)),
    ("div.rz.f32", u32(0x3EAAAAAA), f32(1), f32(3)),
    ("div.approx.f32", f32(0), f32(2**126), f32(2**127)),
    ("rcp.approx.ftz.f32", f32(-INF), -TINY),
    ("rcp.approx.ftz.f64", u64(0x3FD55555 << 32), f64(3)),
    ("sqrt.rp.f32", u32(0x3FB504F4), f32(2)),
    ("sqrt.rn.f64", f64(1.5), f64(2.25)),
    ("rsqrt.approx.f32", f32(-INF), f32(-0.0)),
    ("ex2.approx.ftz.f32", f32(0), f32(-140)),
    ("ex2.approx.f32", f32(INF), f32(128)),
    ("ex2.approx.f32", f32(0), f32(-INF)),
    ("ex2.approx.f32", GPU_NAN, f32(NAN)),
    ("lg2.approx.ftz.f32", f32(-INF), TINY),
    ("sin.approx.f32", f32(-0.0), f32(-0.0)),
    ("cos.approx.f32", f32(1), f32(0)),
    ("tanh.approx.f32", f32(-1), f32(-INF)),
    ("max.f32", f32(2), f32(NAN), f32(2)),
    ("min.f32", f32(2), f32(2), f32(NAN)),
    ("max.NaN.f32", GPU_NAN, f32(2), f32(NAN)),
    ("max.f32", f32(0), f32(-0.0), f32(0)),
    ("min.f64", f64(-0.0), f64(0), f64(-0.0)),
    ("max.xorsign.abs.f32", f32(-3), f32(2), f32(-3)),
    ("copysign.f32", f32(-2), f32(-1), f32(2)),
    ("abs.ftz.f32", f32(0), -TINY),
    ("neg.f64", f64(-0.0), f64(0)),
    ("testp.normal.f32", YES, f32(0)),
    ("testp.subnormal.f32", YES, TINY),
    ("testp.finite.f64", NO, f64(NAN)),
]

HALF_CASES = [
    ("add.f16", f16(2048), f16(2048), f16(1)),
    ("sub.f16x2", pair(-1, 5), pair(1, 8), pair(2, 3)),
    ("mul.ftz.f16", f16(0), f16(2**-10), f16(2**-10)),
    ("add.sat.f16x2", pair(0, 1), pair(-1, 8), pair(0, 3)),
    ("add.bf16x2", pair(3, 256, bf16), pair(1, 256, bf16), pair(2, 1, bf16)),
    # The product is a tie, which an addend too small for a float's sum must break.
    ("fma.rn.f16", f16(2050), f16(3), f16(683), f16(2**-24)),
    ("fma.rn.bf16", bf16(258), bf16(7), bf16(37), bf16(-(2**-100))),
    ("fma.rn.relu.f16x2", pair(0, 7), pair(-2, 2), pair(3, 3), pair(1, 1)),
    ("max.NaN.f16x2", pair(0, 2) | u32(0x7FFF), pair(NAN, 1), pair(1, 2)),
    ("min.bf16", bf16(1), bf16(NAN), bf16(1)),
    ("neg.bf16x2", pair(-1, 2, bf16), pair(1, -2, bf16)),
    ("abs.f16", f16(1), f16(-1)),
    ("ex2.approx.f16x2", pair(0, 1), pair(-INF, 0)),
    ("tanh.approx.f16", f16(1), f16(INF)),
]

COMPARE_CASES = [
    ("setp.lt.s16", YES, s16(-1), s16(1)),
    ("setp.lo.u16", NO, s16(-1), s16(1)),
    ("setp.hs.u64", YES, u64(2**63), u64(1)),
    ("setp.ge.s64", NO, u64(2**63), u64(1)),
    ("setp.ne.f32", NO, f32(NAN), f32(1)),
    ("setp.neu.f32", YES, f32(NAN), f32(1)),
    ("setp.geu.f64", NO, f64(0), f64(1)),
    ("setp.nan.f16", YES, f16(1), f16(NAN)),
    ("setp.num.bf16", YES, bf16(1), bf16(INF)),
    ("setp.eq.ftz.f32", YES, TINY, f32(0)),
    ("setp.eq.and.b32", NO, u32(1), u32(1), NO),
    ("setp.eq.or.b32", YES, u32(1), u32(2), YES),
    ("setp.eq.xor.b32", NO, u32(1), u32(1), YES),
    ("set.gt.u32.f32", u32(0xFFFFFFFF), f32(2), f32(1)),
    ("set.le.f32.s32", f32(1), s32(-2), s32(1)),
    ("set.lt.f16x2.f16x2", pair(1, 0), pair(1, 5), pair(2, 3)),
    ("set.lt.u32.bf16x2", u32(0xFFFF0000), pair(5, 1, bf16), pair(2, 3, bf16)),
    ("selp.f64", f64(2), f64(1), f64(2), NO),
    ("slct.u16.s32", u16(2), u16(1), u16(2), s32(-1)),
    ("slct.u32.f32", u32(1), u32(1), u32(2), f32(-0.0)),
]

CONVERT_CASES = [
    ("cvt.rni.s32.f32", s32(2), f32(2.5)),
    ("cvt.rmi.s32.f32", s32(-3), f32(-2.5)),
    ("cvt.rpi.u32.f32", u32(1), TINY),
    ("cvt.rpi.ftz.u32.f32", u32(0), TINY),
    ("cvt.rzi.s32.f32", s32(2**31 - 1), f32(2**31)),
    ("cvt.rzi.s32.f32", s32(-(2**31)), f32(-INF)),
    ("cvt.rzi.s32.f32", s32(0), f32(NAN)),
    ("cvt.rzi.s64.f32", s64(-(2**63)), f32(NAN)),
    ("cvt.rzi.u32.f64", u32(2**31), f64(NAN)),
    ("cvt.rzi.u64.f32", u64(0), f32(-5)),
    ("cvt.rzi.s8.f32", s32(-128), f32(-999)),
    ("cvt.rni.f32.f32", f32(-0.0), f32(-0.5)),
    ("cvt.rmi.f16.f16", f16(-3), f16(-2.5)),
    ("cvt.sat.f32.f32", f32(1), f32(7)),
    ("cvt.rz.f32.u32", f32(2**32 - 256), u32(2**32 - 1)),
    ("cvt.rm.f64.s64", f64(-(2**62) - 1024), s64(-(2**62) - 1)),
    ("cvt.rn.f16.u8", f16(255), u32(0x1FF)),
    ("cvt.rp.f16.f32", f16(2**-24), TINY),
    ("cvt.rm.f16.f32", f16(65504), f32(1e9)),
    ("cvt.rn.f16.f32", f16(INF), f32(65520)),
    ("cvt.rn.f16.f64", f16(2050), f64(2049 + 2**-40)),
    ("cvt.rn.satfinite.f16.f32", f16(-65504), f32(-INF)),
    ("cvt.rn.relu.f16x2.f32", pair(0, 3), f32(3), f32(-1)),
    ("cvt.rz.bf16x2.f32", pair(1, 258, bf16), f32(259.9), f32(1)),
    ("cvt.rn.bf16.s32", bf16(260), s32(259)),
    ("cvt.rna.tf32.f32", f32(-1 - 2**-10), f32(-1 - 2**-11)),
    ("cvt.rn.tf32.f32", f32(1), f32(1 + 2**-11)),
    ("cvt.s32.s8", s32(-1), u16(0x1FF)),
    ("cvt.s8.s32", s64(-1), s32(0x1FF)),
    ("cvt.u8.s32", u32(0xFF), s32(-1)),
    ("cvt.u32.s16", u32(0xFFFFFFFF), s16(-1)),
    ("cvt.s64.s32", s64(-1), u64(0x1FFFFFFFF)),
    ("cvt.sat.u8.s32", u16(0), s32(-5)),
    ("cvt.sat.s16.u64", s16(32767), u64(2**63)),
    ("cvt.sat.s8.s32", s32(-128), s32(-129)),
    ("cvt.sat.u8.s8", u16(0), u16(0x80)),
    ("cvt.rni.sat.u8.f32", u16(2), f32(2.5)),
    ("cvt.rn.f16.s8", f16(-128), u16(0x180)),
    ("cvt.pack.sat.s16.s32", u32(0x80007FFF), s32(-40000), s32(40000)),
    ("cvt.pack.sat.u16.s32", u32(0x0000FFFF), s32(-1), s32(70000)),
    ("cvt.pack.sat.s8.s32.b32", u32(0x56787FFE), s32(300), s32(-2), u32(0x12345678)),
    ("cvt.pack.sat.s2.s32.b32", u32(0x23456786), s32(5), s32(-5), u32(0x12345678)),
    ("cvt.rn.satfinite.e4m3x2.f32", u16(0xFE7F), f32(-INF), f32(-NAN)),
    ("cvt.rn.satfinite.relu.e5m2x2.f32", u16(0x007B), f32(-1), f32(1e9)),
    ("cvt.rn.satfinite.relu.e4m3x2.f16x2", u16(0x7F00), pair(-2, -NAN)),
    ("cvt.rn.relu.f16x2.e4m3x2", pair(448, 0), u16(0xB87E)),
    ("cvt.rn.f16x2.e5m2x2", pair(-INF, 2.0**-16), u16(0x01FC)),
]

CASES = INTEGER_CASES + FLOAT_CASES + HALF_CASES + COMPARE_CASES + CONVERT_CASES


def bits_of(value):
    return int(np.array(value).view(f"u{value.dtype.itemsize}"))


def register_for(value, number):
    family = "p" if value.dtype == pred else {2: "h", 4: "r", 8: "rd"}[value.dtype.itemsize]
    return f"%{family}{number}"


def move_type(value):
    return "pred" if value.dtype == pred else f"b{8 * value.dtype.itemsize}"


def evaluate(gpu, opcode, result, *sources):
    registers = [register_for(value, i) for i, value in enumerate([result, *sources])]
    lines = [
        f"mov.{move_type(value)} {register}, {bits_of(value)};"
        for register, value in zip(registers[1:], sources, strict=True)
    ]
    lines.append(f"{opcode} {', '.join(registers)};")
    if result.dtype == pred:
        lines.append("selp.b32 %r0, 1, 0, %p0; st.global.b32 [%out], %r0;")
    else:
        lines.append(f"st.global.{move_type(result)} [%out], {registers[0]};")
    return int(run_probe(gpu, "\n".join(lines), words=2, target="sm_90").view(u64)[0])


@pytest.mark.parametrize("case", CASES, ids=[case[0] for case in CASES])
def test_instruction(newest_gpu, case):
    assert hex(evaluate(newest_gpu, *case)) == hex(bits_of(case[1]))


def wrong_cases():
    with Driver("sm_90") as gpu:
        return [case[0] for case in CASES if evaluate(gpu, *case) != bits_of(case[1])]


def test_every_instruction_without_avx2():
    assert in_new_process(wrong_cases, environment={"TILEFUSE_SIM_AVX2": "off"}) == []


def test_lop3_applies_its_table(gpu):
    body = "lop3.b32 %r0, 0xF0, 0xCC, 0xAA, 0x1A;"
    assert thread_results(gpu, body) == [0x1A] * 32


def test_carries_chain_across_words(gpu):
    body = """add.cc.u32 %r0, 0xFFFFFFFF, 1; addc.cc.u32 %r1, 0xFFFFFFFF, 0; addc.u32 %r2, 5, 0;
              sub.cc.u32 %r3, 0, 1; subc.u32 %r4, 5, 0;
              mad.lo.cc.u32 %r5, 0xFFFFFFFF, 2, 3; madc.hi.u32 %r6, 0xFFFFFFFF, 2, 10;
              st.global.v4.u32 [%out], {%r0, %r1, %r2, %r3};
              st.global.v4.u32 [%out+16], {%r4, %r5, %r6, 0};"""
    assert run_probe(gpu, body, words=8).tolist() == [0, 0, 6, 0xFFFFFFFF, 4, 1, 12, 0]


def test_setp_writes_two_predicates(gpu):
    body = f"""setp.lt.and.u32 %p0|%p1, 2, 1, !0;
               mov.b32 %r1, {pair(1, 5)}; mov.b32 %r2, {pair(2, 3)};
               setp.lt.f16x2 %p2|%p3, %r1, %r2;
               mov.b32 %r0, 0;
               @%p0 or.b32 %r0, %r0, 1; @%p1 or.b32 %r0, %r0, 2;
               @%p2 or.b32 %r0, %r0, 4; @%p3 or.b32 %r0, %r0, 8;"""
    assert thread_results(gpu, body) == [0b0110] * 32


def test_mov_packs_and_unpacks(gpu):
    body = """mov.b64 %rd0, 0x1111222233334444;
              mov.b64 {%h0, %h1, _, %h3}, %rd0; mov.b64 {_, %r1}, %rd0;
              mov.b32 %r0, {%h3, %h0}; mov.b64 %rd1, {%r1, %r0};
              st.global.b64 [%out], %rd1;"""
    assert run_probe(gpu, body, words=2).tolist() == [0x11112222, 0x44441111]


def test_literals_and_nested_scopes(gpu):
    body = """mov.f32 %r0, -1.5e+0; mov.f32 %r1, 0f40000000; mov.u32 %r2, 010 + 0b11 * 0x2U;
              mov.u32 %r3, 1;
              { .reg .b32 %r3; bra done; mov.u32 %r2, 0; done: mov.u32 %r3, 2; }
              { /* the same label again */ bra done; trap; done: }
              st.global.v4.u32 [%out], {%r0, %r1, %r2, %r3};"""
    assert run_probe(gpu, body, words=4).tolist() == [bits_of(f32(-1.5)), bits_of(f32(2)), 14, 1]


def test_special_registers_in_three_dimensions(gpu):
    names = [f"%{name}.{axis}" for name in ("nctaid", "ctaid", "ntid", "tid") for axis in "zyx"]
    body = (
        "\n".join(f"mov.u32 %r{i}, {name};" for i, name in enumerate(names))
        + """
        mad.lo.u32 %r12, %r3, %r1, %r4; mad.lo.u32 %r12, %r12, %r2, %r5;
        mad.lo.u32 %r12, %r12, %r6, %r9; mad.lo.u32 %r12, %r12, %r7, %r10;
        mad.lo.u32 %r12, %r12, %r8, %r11;
        mov.u32 %r13, %laneid; mov.u32 %r14, %warpid; mov.u32 %r15, %lanemask_gt;
        mad.wide.u32 %rd0, %r12, 16, %out;
        st.global.v4.u32 [%rd0], {%r0, %r13, %r14, %r15};"""
    )
    out = np.zeros((24, 60, 4), u32)
    gpu.run(gpu.function(probe(body)), [out, 0], grid=(2, 3, 4), block=(5, 4, 3))
    block = [[4, t % 32, t // 32, -2 << t % 32 & 0xFFFFFFFF] for t in range(60)]
    assert out.tolist() == [block] * 24
