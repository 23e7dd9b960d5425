"""NVIDIA's cuda-bindings package, unmodified, takes the simulator as its driver."""

import ctypes
import os

import numpy as np
import pytest
from cuda_driver import LIBRARY
from ptx_probe import in_new_process, probe

TRIPLE = """
mad.wide.u32 %rd0, %t, 4, %in;
ld.global.u32 %r0, [%rd0];
mul.lo.u32 %r0, %r0, 3;
st.global.u32 [%mine], %r0;
"""


def check(results):
    assert results[0] == 0, results[0]
    return results[1] if len(results) > 1 else None


def triple_twice(values):
    """Runs a kernel once directly and once from a graph, and then makes it fault."""
    from cuda.bindings import driver

    check(driver.cuInit(0))
    device = check(driver.cuDeviceGet(0))
    check(driver.cuCtxSetCurrent(check(driver.cuDevicePrimaryCtxRetain(device))))
    module = check(driver.cuModuleLoadData(probe(TRIPLE).encode() + b"\0"))
    kernel = check(driver.cuModuleGetFunction(module, b"probe"))
    stream = check(driver.cuStreamCreate(driver.CUstream_flags.CU_STREAM_NON_BLOCKING))
    buffer = check(driver.cuMemAlloc(values.nbytes))

    config = driver.CUlaunchConfig()
    config.gridDimX = config.gridDimY = config.gridDimZ = config.blockDimY = config.blockDimZ = 1
    config.blockDimX, config.hStream = len(values), stream
    arguments = ((int(buffer), int(buffer)), (ctypes.c_void_p, ctypes.c_void_p))

    check(driver.cuMemcpyHtoDAsync(buffer, values, values.nbytes, stream))
    check(driver.cuLaunchKernelEx(config, kernel, arguments, 0))
    mode = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL
    check(driver.cuStreamBeginCapture(stream, mode))
    check(driver.cuLaunchKernel(kernel, 1, 1, 1, len(values), 1, 1, 0, stream, arguments, 0))
    graph = check(driver.cuStreamEndCapture(stream))
    check(driver.cuGraphLaunch(check(driver.cuGraphInstantiate(graph, 0)), stream))
    check(driver.cuMemcpyDtoHAsync(values, buffer, values.nbytes, stream))
    check(driver.cuStreamSynchronize(stream))
    name = check(driver.cuDeviceGetName(14, device))

    config.blockDimX += 1
    check(driver.cuLaunchKernelEx(config, kernel, arguments, 0))
    return name, values, driver.cuStreamSynchronize(stream)[0].name


def triple_columns(values):
    """Triples half of each row four times, by a graph that is built, then updated while queued."""
    from cuda.bindings import driver

    check(driver.cuInit(0))
    check(driver.cuCtxSetCurrent(check(driver.cuDevicePrimaryCtxRetain(0))))
    module = check(driver.cuModuleLoadData(probe(TRIPLE).encode() + b"\0"))
    first, second = (check(driver.cuMemAlloc(values.nbytes)) for _ in range(2))

    def copy(source, destination):
        rows = driver.CUDA_MEMCPY2D()
        rows.WidthInBytes, rows.Height = values.strides[0] // 2, len(values)
        for side, buffer in (("src", source), ("dst", destination)):
            kind = "Host" if buffer is values else "Device"
            memory = getattr(driver.CUmemorytype, f"CU_MEMORYTYPE_{kind.upper()}")
            setattr(rows, f"{side}MemoryType", memory)
            setattr(rows, side + kind, values.ctypes.data if buffer is values else buffer)
            setattr(rows, f"{side}Pitch", values.strides[0] // (1 if buffer is values else 2))
        check(driver.cuMemcpy2DAsync(rows, 0))

    def describe(result, source):
        node = driver.CUDA_KERNEL_NODE_PARAMS()
        node.func = check(driver.cuModuleGetFunction(module, b"probe"))
        node.gridDimX = node.gridDimY = node.gridDimZ = node.blockDimY = node.blockDimZ = 1
        node.blockDimX = values.size // 2
        node.kernelParams = ((int(result), int(source)), (ctypes.c_void_p, ctypes.c_void_p))
        return node

    copy(values, first)
    graph = check(driver.cuGraphCreate(0))
    head = check(driver.cuGraphAddKernelNode(graph, [], 0, describe(second, first)))
    tail = check(driver.cuGraphAddKernelNode(graph, [head], 1, describe(first, second)))
    executable = check(driver.cuGraphInstantiate(graph, 0))
    check(driver.cuGraphLaunch(executable, 0))
    check(driver.cuGraphExecKernelNodeSetParams(executable, tail, describe(second, second)))
    check(driver.cuGraphLaunch(executable, 0))
    copy(second, values)
    return values


@pytest.fixture
def environment(tmp_path):
    (tmp_path / "libcuda.so.1").symlink_to(LIBRARY.resolve())
    search_path = [str(tmp_path), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    return {"LD_LIBRARY_PATH": os.pathsep.join(search_path)}


def test_building_and_updating_a_graph(environment):
    values = np.arange(24, dtype=np.uint32).reshape(3, 8)
    results = in_new_process(triple_columns, values, environment=environment)
    np.testing.assert_array_equal(results, values * np.repeat([81, 1], 4))


def test_running_a_kernel(environment):
    values = np.arange(100, dtype=np.uint32)
    name, results, fault = in_new_process(triple_twice, values, environment=environment)
    assert name.startswith(b"Simulated")
    np.testing.assert_array_equal(results, 9 * values)
    assert fault == "CUDA_ERROR_ILLEGAL_ADDRESS"
