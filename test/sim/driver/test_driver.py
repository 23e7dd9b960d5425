"""The rules of the Driver API: initialisation, symbols, contexts, memory and streams."""

import ctypes
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import cuda_driver as cu
import numpy as np
import pytest
from ptx_probe import in_new_process, probe, run_probe

MULTIPROCESSOR_COUNT = 16
CAPABILITY = (75, 76)


def result_slot():
    return ctypes.byref(ctypes.c_uint64())


def attribute(gpu, number):
    return gpu.get("cuDeviceGetAttribute", number, 0, kind=ctypes.c_int)


def on_another_thread(function, *arguments):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def first_calls():
    driver = cu.Driver()
    return (
        driver.last_error(),
        driver.get("cuDriverGetVersion", kind=ctypes.c_int),
        driver.status("cuDeviceGetCount", result_slot()),
        driver.status("cuInit", 1),
        driver.status("cuInit", 0),
    )


def test_init_comes_first():
    assert in_new_process(first_calls) == ("", 13000, cu.NOT_INITIALIZED, cu.INVALID_VALUE, 0)


def test_an_unknown_architecture_means_no_device():
    assert (
        in_new_process(first_calls, environment={"TILEFUSE_SIM_ARCH": "sm_1"})[-1] == cu.NO_DEVICE
    )


def describe_device(arch):
    with cu.Driver(arch) as gpu:
        return [attribute(gpu, number) for number in (*CAPABILITY, MULTIPROCESSOR_COUNT)]


@pytest.mark.parametrize(
    ("variable", "override", "expected"),
    [("", None, [8, 0, 108]), ("sm_86", None, [8, 6, 82]), ("sm_86", "sm_90a", [9, 0, 132])],
)
def test_choosing_the_device(variable, override, expected):
    environment = {"TILEFUSE_SIM_ARCH": variable}
    assert in_new_process(describe_device, override, environment=environment) == expected


def test_the_device_cannot_change_under_a_context(gpu):
    assert gpu.status("tilefuse_sim_set_arch", b"sm_89") == cu.ILLEGAL_STATE
    assert gpu.status("tilefuse_sim_set_arch", b"sm_12") == cu.INVALID_VALUE
    assert [attribute(gpu, number) for number in CAPABILITY] == [8, 0]


def test_device_queries(gpu):
    name = ctypes.create_string_buffer(10)
    gpu.call("cuDeviceGetName", name, len(name), 0)
    assert name.value == b"Simulated"
    assert gpu.get("cuDeviceGetCount", kind=ctypes.c_int) == 1
    assert gpu.status("cuDeviceGet", result_slot(), 1) == cu.INVALID_DEVICE
    assert gpu.status("cuDeviceGetAttribute", result_slot(), 9999, 0) == cu.INVALID_VALUE


def test_error_names(gpu):
    text = ctypes.c_char_p()
    gpu.call("cuGetErrorName", cu.INVALID_PTX, ctypes.byref(text))
    assert text.value == b"CUDA_ERROR_INVALID_PTX"
    assert gpu.status("cuGetErrorString", 12345, ctypes.byref(text)) == cu.INVALID_VALUE
    assert text.value is None


def find(gpu, name, version):
    address, outcome = ctypes.c_void_p(1), ctypes.c_int(-1)
    gpu.call(
        "cuGetProcAddress_v2",
        name.encode(),
        ctypes.byref(address),
        version,
        0,
        ctypes.byref(outcome),
    )
    return address.value, outcome.value


def address_of(gpu, symbol):
    return ctypes.cast(getattr(gpu.library, symbol), ctypes.c_void_p).value


def test_the_version_chooses_between_entry_points(gpu):
    assert find(gpu, "cuMemAlloc", 3020) == (address_of(gpu, "cuMemAlloc_v2"), 0)
    assert find(gpu, "cuCtxSynchronize", 12090) == (address_of(gpu, "cuCtxSynchronize"), 0)
    assert find(gpu, "cuCtxSynchronize", 13000) == (address_of(gpu, "cuCtxSynchronize_v2"), 0)
    assert find(gpu, "cuMemAlloc_v2", 12000) == (None, 1)
    assert find(gpu, "cuLaunchKernel", 3000) == (None, 2)
    assert gpu.status("cuGetProcAddress", b"cuInit", result_slot(), 13010, 0) == cu.INVALID_VALUE


def test_only_the_api_is_exported_and_all_of_it_can_be_looked_up(gpu):
    listing = subprocess.check_output(["nm", "-D", "--defined-only", cu.LIBRARY], text=True)
    symbols = {line.split()[-1] for line in listing.splitlines()}
    header = (cu.REPOSITORY / "sim" / "include" / "tilefuse-sim.h").read_text()
    extras = set(re.findall(r"(tilefuse_sim_\w+)\(", header))
    assert extras < symbols
    for symbol in symbols - extras:
        found = [find(gpu, symbol.split("_")[0], v)[0] for v in (11030, 12000, 13000)]
        assert address_of(gpu, symbol) in found, symbol


def test_the_current_context_belongs_to_a_thread(gpu):
    def allocate_with_and_without_context():
        without = gpu.status("cuMemAlloc_v2", result_slot(), 4)
        gpu.get("cuDevicePrimaryCtxRetain", 0)
        retained = gpu.status("cuMemAlloc_v2", result_slot(), 4)
        gpu.call("cuDevicePrimaryCtxRelease_v2", 0)
        gpu.call("cuCtxSetCurrent", gpu.context)
        return without, retained, gpu.status("cuMemAlloc_v2", result_slot(), 4)

    expected = (cu.INVALID_CONTEXT, cu.INVALID_CONTEXT, 0)
    assert on_another_thread(allocate_with_and_without_context) == expected


def test_counters_belong_to_a_thread(gpu):
    run_probe(gpu, "")
    assert gpu.counters().warp_instructions > 0
    with pytest.raises(cu.DriverError, match="has not launched"):
        on_another_thread(gpu.counters)


def test_a_created_context_is_pushed_and_keeps_its_own_modules(gpu):
    function = gpu.function(probe(""))
    other = gpu.get("cuCtxCreate_v2", 0, 0)
    assert gpu.get("cuCtxGetCurrent") == other
    with pytest.raises(cu.DriverError, match="no function of the current context"):
        gpu.launch(function, [0, 0])
    gpu.call("cuCtxDestroy_v2", other)
    assert gpu.get("cuCtxGetCurrent") == gpu.context
    assert gpu.status("cuCtxPushCurrent_v2", other) == cu.INVALID_CONTEXT


def test_the_last_release_resets_the_primary_context_without_popping_it(gpu):
    address = gpu.allocate(4)
    gpu.call("cuDevicePrimaryCtxRelease_v2", 0)
    assert gpu.get("cuCtxGetCurrent") == gpu.context
    assert gpu.status("cuCtxSynchronize") == cu.CONTEXT_IS_DESTROYED
    assert gpu.status("cuDevicePrimaryCtxRelease_v2", 0) == cu.INVALID_CONTEXT
    gpu.get("cuDevicePrimaryCtxRetain", 0)
    assert gpu.status("cuMemFree_v2", address) == cu.INVALID_VALUE


def test_allocation_and_copy_limits(gpu):
    total = gpu.get("cuDeviceTotalMem_v2", 0)
    assert gpu.status("cuMemAlloc_v2", result_slot(), 0) == cu.INVALID_VALUE
    assert gpu.status("cuMemAlloc_v2", result_slot(), total + 1) == cu.OUT_OF_MEMORY
    address, host = gpu.allocate(10), np.zeros(16, np.uint8)
    assert address % 256 == 0
    assert gpu.status("cuMemcpyHtoD_v2", address, host, 11) == cu.INVALID_VALUE
    assert gpu.status("cuMemcpyDtoH_v2", host, address + 1, 10) == cu.INVALID_VALUE
    assert gpu.status("cuMemsetD32_v2", address + 2, 0, 1) == cu.INVALID_VALUE
    assert gpu.status("cuMemFree_v2", address + 1) == cu.INVALID_VALUE
    assert gpu.status("cuMemFree_v2", address) == 0
    assert gpu.status("cuMemFree_v2", address) == cu.INVALID_VALUE


def test_work_on_a_stream_with_pinned_memory(gpu):
    stream, pinned = gpu.get("cuStreamCreate", 1), gpu.get("cuMemAllocHost_v2", 8)
    first, second = gpu.allocate(8), gpu.allocate(8)
    gpu.call("cuMemsetD16Async", first, 0x0102, 4, stream)
    gpu.call("cuMemsetD8Async", first + 1, 9, 2, stream)
    gpu.call("cuMemcpyDtoDAsync_v2", second, first, 8, stream)
    gpu.call("cuMemcpyDtoHAsync_v2", pinned, second, 8, stream)
    gpu.launch(gpu.function(probe("st.global.u8 [%out+7], 5;")), [pinned, 0], stream=stream)
    gpu.call("cuStreamSynchronize", stream)
    assert list(ctypes.string_at(pinned, 8)) == [2, 9, 9, 1, 2, 1, 2, 5]
    gpu.call("cuMemFreeHost", pinned)
    gpu.call("cuStreamDestroy_v2", stream)
    assert gpu.status("cuStreamSynchronize", stream) == cu.INVALID_HANDLE


def test_events_give_a_time_only_when_both_recorded_one(gpu):
    start, end, untimed = (gpu.get("cuEventCreate", flags) for flags in (0, 0, 2))
    gpu.call("cuEventRecord", start, 0)
    gpu.call("cuEventRecord", untimed, 0)
    assert gpu.status("cuEventElapsedTime", result_slot(), start, end) == cu.INVALID_HANDLE
    assert gpu.status("cuEventElapsedTime", result_slot(), start, untimed) == cu.INVALID_HANDLE
    gpu.call("cuEventRecord", end, 0)
    gpu.call("cuEventSynchronize", end)
    assert gpu.get("cuEventElapsedTime", start, end, kind=ctypes.c_float) > 0
