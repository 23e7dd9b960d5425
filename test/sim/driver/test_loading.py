"""What the driver refuses when it loads a module or launches a kernel."""

import ctypes
import random

import cuda_driver as cu
import numpy as np
import pytest
from ptx_probe import probe


def refusal(action, *arguments, **options):
    with pytest.raises(cu.DriverError) as caught:
        action(*arguments, **options)
    return caught.value


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("frobnicate.b32 %r0, %r1;", "unknown instruction frobnicate"),
        ("add.fast.f32 %r0, %r1, %r2;", "modifier .fast"),
        ("ld.global.shared.u32 %r0, [%in];", "modifier .shared"),
        ("add.u8 %r0, %r1, %r2;", "type .u8"),
        ("add.u32 %r0, %r1;", "too few operands"),
        ("not.b32 %r0, %r1, %r2;", "too many operands"),
        ("add.u32 %r0, %r1, %r16;", "unknown name %r16"),
        ("add.u32 %r0, %r1, %rd0;", "%rd0 has 64 bits where 32"),
        ("mov.u32 %tid.x, 0;", "cannot write to %tid.x"),
        ("bra nowhere;", "unknown label nowhere"),
        ("fma.f32 %r0, %r1, %r2, %r3;", "rounding modifier is required"),
        ("cvt.f16.f32 %h0, %r0;", "expected .rn or"),
        ("add.bf16 %h0, %h1, %h2;", "needs .target sm_90"),
        ("ld.global.L2::128B.u32 %r0, [%in];", "needs .version 7.4"),
        ("cp.async.cg.shared.global [%r0], [%in], 8;", ".cg copies 16 bytes"),
        ("ld.global.v2.u32 {%r0}, [%in];", "must have 2 elements"),
        ("add.u32 %r0, %r1 %r2;", "expected ';'"),
        ("call.uni helper;", "function calls are not simulated"),
    ],
)
def test_the_jit_log_quotes_an_invalid_statement(gpu, statement, reason):
    ptx = probe(statement, version="7.0")
    error = refusal(gpu.load, ptx)
    assert error.status == cu.INVALID_PTX
    assert error.message.startswith(f"line {ptx.splitlines().index(statement) + 1}: ")
    assert reason in error.message and error.message.endswith(statement)
    assert gpu.last_error() == error.message


MMA = "mma.sync.aligned.{} {{%r0,%r1,%r2,%r3}}, {{%r4,%r5,%r6,%r7}}, {{%r8,%r9}}, {{0,0,0,0}};"
FLOAT8_MMA = MMA.format("m16n8k32.row.col.f32.e4m3.e5m2.f32")
MIXED_WGMMA = "wgmma.mma_async.sync.aligned.m64n8k32.s32.u8.s8 {%r0,%r1,%r2,%r3}, %rd0, %rd1, 1;"
NARROWING = "cvt.rn.satfinite.e4m3x2.f32 %h0, %r0, %r1;"


@pytest.mark.parametrize(
    ("statement", "target", "version", "reason"),
    [
        (FLOAT8_MMA, "sm_89", "8.4", None),
        (FLOAT8_MMA, "sm_89", "8.3", "needs .version 8.4"),
        (FLOAT8_MMA, "sm_86", "8.4", "needs .target sm_89"),
        (FLOAT8_MMA.replace("col", "col.satfinite"), "sm_89", "8.4", "modifier .satfinite"),
        (MMA.format("m16n8k32.row.col.s32.u8.s8.s32"), "sm_80", "7.0", None),
        (MMA.format("m16n8k32.row.col.f32.s8.s8.f32"), "sm_80", "7.0", "type .s8"),
        (MMA.format("m16n8k64.row.col.s32.s4.s4.s32"), "sm_80", "7.0", "not simulated"),
        (MIXED_WGMMA, "sm_90a", "8.4", None),
        (MIXED_WGMMA, "sm_90a", "8.3", "needs .version 8.4"),
        (NARROWING, "sm_90", "7.8", None),
        (NARROWING, "sm_89", "8.1", None),
        (NARROWING, "sm_89", "8.0", "needs .version 8.1"),
        (NARROWING, "sm_86", "8.1", "needs .target sm_89"),
        (NARROWING.replace(".satfinite", ""), "sm_89", "8.1", "expected .satfinite"),
        (NARROWING.replace("%h0", "%r2"), "sm_89", "8.1", "32 bits where 16"),
        ("cvt.sat.s16.u8 %h0, %h1;", "sm_80", "7.0", ".sat is illegal"),
        (".reg .e4m3x2 %pair;", "sm_89", "8.1", "only an instruction"),
    ],
)
def test_rules_for_8_bit_forms(newest_gpu, statement, target, version, reason):
    ptx = probe(statement, target=target, version=version)
    if reason:
        assert reason in refusal(newest_gpu.load, ptx).message
    else:
        assert newest_gpu.function(ptx)


@pytest.mark.parametrize(
    ("arch", "target", "version", "status"),
    [
        ("sm_80", "sm_80", "7.0", 0),
        ("sm_89", "sm_86", "7.1", 0),
        ("sm_90a", "sm_90a", "8.0", 0),
        ("sm_80", "sm_86", "7.1", cu.NO_BINARY_FOR_GPU),
        ("sm_89", "sm_90a", "8.0", cu.NO_BINARY_FOR_GPU),
        ("sm_86", "sm_86", "7.0", cu.INVALID_PTX),
        ("sm_89", "sm_89", "7.7", cu.INVALID_PTX),
        ("sm_90", "sm_90a", "7.8", cu.INVALID_PTX),
        ("sm_80", "sm_80", "9.9", cu.UNSUPPORTED_PTX_VERSION),
    ],
)
def test_targets_and_versions(arch, target, version, status):
    ptx = probe("", target=target, version=version).encode()
    with cu.Driver(arch) as gpu:
        assert gpu.status("cuModuleLoadData", ctypes.byref(ctypes.c_uint64()), ptx) == status


def test_the_jit_log_is_cut_to_its_buffer(gpu):
    log = ctypes.create_string_buffer(b"#" * 15)
    keys = (ctypes.c_int * 2)(cu.JIT_ERROR_LOG_BUFFER_SIZE_BYTES, cu.JIT_ERROR_LOG_BUFFER)
    values = (ctypes.c_void_p * 2)(8, ctypes.addressof(log))
    refusal(gpu.get, "cuModuleLoadDataEx", b"nonsense", 2, keys, values)
    assert log.raw == b"line 1:\0#######\0"
    assert values[0] == 7


def test_damaged_modules_are_loaded_or_refused_cleanly(gpu):
    body = """.shared .align 4 .u32 s[4]; top: { .reg .b32 x<2>; ld.shared.u32 x1, [s+4]; }
              shfl.sync.up.b32 %r0|%p0, %t, 1, 0, -1; mov.b64 {%r1, _}, %in; @!%p0 bra top;"""
    ptx = probe(body, '.file 1 "a"\n.const .f32 c[] = {1.5e-3, 0f3F800000}; /* note */')
    rng = random.Random(0)
    statuses = set()
    for _ in range(3000):
        at = rng.randrange(1, len(ptx))
        filler = rng.choice(["", *'{}[]<>.,;:%@!-09_ "/*'])
        text = ptx[:at] + filler + ptx[at + rng.choice([0, 1, 5, len(ptx)]) :]
        statuses.add(gpu.status("cuModuleLoadData", ctypes.byref(ctypes.c_uint64()), text.encode()))
    assert statuses - {cu.UNSUPPORTED_PTX_VERSION, cu.NO_BINARY_FOR_GPU} == {0, cu.INVALID_PTX}


@pytest.mark.parametrize(("version", "limit"), [("8.0", 4352), ("8.1", 32764)])
def test_parameter_size_limit(gpu, version, limit):
    def module(size):
        return probe("", version=version).replace("in)", f"in, .param .b8 rest[{size - 16}])")

    gpu.load(module(limit))
    assert "bytes of parameters" in refusal(gpu.load, module(limit + 1)).message


def test_static_shared_memory_stops_at_48_kb(gpu):
    gpu.load(probe(".shared .b8 tile[49152];"))
    assert "static shared" in refusal(gpu.load, probe(".shared .b8 tile[49153];")).message


@pytest.mark.parametrize(
    ("directive", "shape", "reason"),
    [
        ("", {"grid": 0}, "grid (0,1,1)"),
        ("", {"grid": 2**31}, "grid (2147483648,1,1)"),
        ("", {"grid": (1, 65536)}, "grid (1,65536,1)"),
        ("", {"block": (1, 1, 65)}, "block (1,1,65)"),
        ("", {"block": (33, 32)}, "1056 threads"),
        ("", {"shared": 49153}, "dynamic shared memory"),
        (".maxntid 8, 8", {"block": 65}, "limit of 64"),
        (".reqntid 64", {"block": (32, 2)}, ".reqntid"),
    ],
)
def test_a_launch_over_a_limit_is_refused_and_does_no_harm(gpu, directive, shape, reason):
    function = gpu.function(probe("", directives=directive))
    error = refusal(gpu.launch, function, [0, 0], **shape)
    assert error.status == cu.INVALID_VALUE and reason in error.message
    gpu.run(function, [0, 0], block=64)


@pytest.mark.parametrize(
    ("arch", "kb"), [("sm_80", 163), ("sm_86", 99), ("sm_89", 99), ("sm_90", 227)]
)
def test_opting_in_to_shared_memory(arch, kb):
    room = kb * 1024 - 1024
    body = f".shared .b8 fixed[1024]; st.shared.u32 [dynamic+{room - 4}], 0;"
    with cu.Driver(arch) as gpu:
        function = gpu.function(probe(body, ".extern .shared .align 16 .b8 dynamic[];"))
        assert "limit of 48128" in refusal(gpu.launch, function, [0, 0], shared=48129).message
        assert refusal(gpu.allow_shared, function, room + 1).status == cu.INVALID_VALUE
        gpu.allow_shared(function, room)
        gpu.run(function, [0, 0], shared=room)
        occupancy = "cuOccupancyMaxActiveBlocksPerMultiprocessor"
        assert gpu.get(occupancy, function, 128, room, kind=ctypes.c_int) == 1


def test_arguments_can_come_packed_in_one_buffer(gpu):
    function = gpu.function(probe("st.global.u64 [%out], %in;"))
    packed = np.uint64([gpu.allocate(8), 42])
    size = ctypes.c_size_t(packed.nbytes)
    extra = (ctypes.c_void_p * 5)(1, packed.ctypes.data, 2, ctypes.addressof(size), 0)
    launch = ("cuLaunchKernel", function, 1, 1, 1, 1, 1, 1, 0, 0)
    gpu.call(*launch, None, extra)
    assert gpu.download(int(packed[0]), 1, np.uint64)[0] == 42
    assert gpu.status(*launch, extra, extra) == cu.INVALID_VALUE
    assert gpu.status(*launch, None, None) == cu.INVALID_VALUE
    size.value = 8
    assert gpu.status(*launch, None, extra) == cu.INVALID_VALUE


def test_functions_die_with_their_module(gpu):
    module = gpu.load(probe(""))
    assert refusal(gpu.get, "cuModuleGetFunction", module, b"other").status == cu.NOT_FOUND
    function = gpu.get("cuModuleGetFunction", module, b"probe")
    gpu.call("cuModuleUnload", module)
    assert refusal(gpu.launch, function, [0, 0]).status == cu.INVALID_HANDLE
