"""Work is ordered only where the program orders it."""

import ctypes
from concurrent.futures import ThreadPoolExecutor

import cuda_driver as cu
import numpy as np
import pytest
from ptx_probe import POISON, in_new_process, probe
from stream_support import BLOCKING, NON_BLOCKING, PER_THREAD, Words, end_capture


def read_after_write(gpu, writer, reader, between=lambda: None):
    """What a kernel in one stream sees of a 7 written earlier in another."""
    words = Words(gpu)
    source, copy = words.new(0), words.new(0)
    words.fill(source, 7, writer)
    between()
    words.increment(copy, source, reader)
    gpu.call("cuCtxSynchronize")
    return words.read(copy) - 1


@pytest.mark.parametrize(
    ("writer", "reader", "seen"),
    [
        ("blocking", "blocking", 7),
        ("blocking", "other", 0),
        ("legacy", "blocking", 7),
        ("blocking", "legacy", 7),
        ("legacy", "non-blocking", 0),
        ("non-blocking", "legacy", 0),
        ("per-thread", "legacy", 7),
        ("per-thread", "blocking", 0),
    ],
)
def test_implicit_order(gpu, writer, reader, seen):
    streams = {
        "legacy": 0,
        "per-thread": PER_THREAD,
        "blocking": gpu.get("cuStreamCreate", BLOCKING),
        "other": gpu.get("cuStreamCreate", BLOCKING),
        "non-blocking": gpu.get("cuStreamCreate", NON_BLOCKING),
    }
    assert read_after_write(gpu, streams[writer], streams[reader]) == seen


def two_streams(gpu):
    return [gpu.get("cuStreamCreate", NON_BLOCKING) for _ in range(2)]


def test_an_event_orders_two_streams(gpu):
    (writer, reader), event = two_streams(gpu), gpu.get("cuEventCreate", 0)

    def wait():
        gpu.call("cuEventRecord", event, writer)
        gpu.call("cuStreamWaitEvent", reader, event, 0)
        gpu.call("cuEventDestroy_v2", event)

    assert read_after_write(gpu, writer, reader, wait) == 7


def test_a_wait_covers_only_what_the_event_had_recorded(gpu):
    (writer, reader), event = two_streams(gpu), gpu.get("cuEventCreate", 0)
    gpu.call("cuEventRecord", event, writer)

    def wait_too_soon():
        gpu.call("cuStreamWaitEvent", reader, event, 0)
        gpu.call("cuEventRecord", event, writer)

    assert read_after_write(gpu, writer, reader, wait_too_soon) == 0


def test_the_host_can_order_two_streams(gpu):
    writer, reader = two_streams(gpu)
    assert (
        read_after_write(gpu, writer, reader, lambda: gpu.call("cuStreamSynchronize", writer)) == 7
    )


def test_a_destroyed_stream_still_precedes_the_legacy_stream(gpu):
    writer = gpu.get("cuStreamCreate", BLOCKING)
    assert read_after_write(gpu, writer, 0, lambda: gpu.call("cuStreamDestroy_v2", writer)) == 7


def unordered_outcomes():
    with cu.Driver() as gpu:
        return [read_after_write(gpu, *two_streams(gpu)) for _ in range(20)]


def test_a_seed_draws_the_order_of_unordered_work():
    first, again, other = (
        in_new_process(unordered_outcomes, environment={"TILEFUSE_SIM_SEED": seed})
        for seed in "112"
    )
    assert set(first) == {0, 7}
    assert first == again != other


def initialise():
    return cu.Driver().status("cuInit", 0)


def test_a_malformed_seed_is_refused():
    assert in_new_process(initialise, environment={"TILEFUSE_SIM_SEED": "1x"}) == cu.INVALID_VALUE


@pytest.mark.parametrize("size", [1, 1 << 20])
def test_a_blocking_upload_can_return_before_its_data_lands(gpu, size):
    words, stream = Words(gpu), gpu.get("cuStreamCreate", NON_BLOCKING)
    copy, host = words.new(0), np.arange(size, dtype=np.uint32)
    source = gpu.allocate(host.nbytes)
    gpu.call("cuMemcpyHtoD_v2", source, host, host.nbytes)
    host[:] = 9
    words.increment(copy, source + host.nbytes - 4, stream)
    gpu.call("cuStreamSynchronize", stream)
    assert words.read(copy) == POISON + 1
    np.testing.assert_array_equal(gpu.download(source, size, np.uint32), np.arange(size))


def test_pinned_memory_is_read_and_written_late(gpu):
    stream, on_device = gpu.get("cuStreamCreate", NON_BLOCKING), gpu.allocate(4)
    address = gpu.get("cuMemAllocHost_v2", 8)
    pinned = (ctypes.c_uint32 * 2).from_address(address)
    pinned[:] = 1, 0
    gpu.call("cuMemcpyHtoDAsync_v2", on_device, address, 4, stream)
    gpu.call("cuMemcpyDtoHAsync_v2", address + 4, on_device, 4, stream)
    pinned[0] = 2
    assert pinned[1] == 0
    gpu.call("cuStreamSynchronize", stream)
    assert pinned[1] == 2
    assert gpu.status("cuMemcpyHtoD_v2", gpu.allocate(16), address, 9) == cu.INVALID_VALUE


@pytest.mark.parametrize("query", ["cuStreamQuery", "cuEventQuery"])
def test_polling_first_finds_the_work_unfinished(gpu, query):
    stream, event = gpu.get("cuStreamCreate", NON_BLOCKING), gpu.get("cuEventCreate", 0)
    polled = stream if query == "cuStreamQuery" else event
    assert gpu.status(query, polled) == 0
    pinned = gpu.get("cuMemAllocHost_v2", 4)
    Words(gpu).fill(pinned, 7, stream)
    gpu.call("cuEventRecord", event, stream)
    assert [gpu.status(query, polled) for _ in range(3)] == [cu.NOT_READY, 0, 0]
    assert ctypes.c_uint32.from_address(pinned).value == 7


def test_elapsed_time_needs_finished_events(gpu):
    start, end = gpu.get("cuEventCreate", 0), gpu.get("cuEventCreate", 0)
    gpu.call("cuEventRecord", start, 0)
    gpu.call("cuEventRecord", end, 0)
    result = ctypes.byref(ctypes.c_float())
    assert gpu.status("cuEventElapsedTime", result, start, end) == cu.NOT_READY


def test_each_thread_has_its_own_default_stream(gpu):
    words = Words(gpu)
    source, copy = words.new(0), words.new(0)

    def write():
        gpu.call("cuCtxSetCurrent", gpu.context)
        words.fill(source, 7, PER_THREAD)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(write).result()
    words.increment(copy, source, PER_THREAD)
    gpu.call("cuStreamSynchronize", PER_THREAD)
    assert words.read(copy) == 1


def test_per_thread_entry_points_read_stream_0_as_the_threads_own(gpu):
    address = ctypes.c_void_p()
    gpu.call("cuGetProcAddress", b"cuStreamBeginCapture", ctypes.byref(address), 12000, 2)
    assert ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_uint64, ctypes.c_int)(address.value)(0, 0) == 0
    assert end_capture(gpu, PER_THREAD)[0] == 0


def test_a_full_queue_keeps_its_order(gpu):
    words = Words(gpu)
    word = words.new(0)
    for _ in range(2500):
        words.increment(word, word, 0)
    assert words.read(word) == 2500


def test_freeing_waits_for_work_that_may_need_what_is_freed(gpu):
    words, (stream, _) = Words(gpu), two_streams(gpu)
    source, copy = words.new(4), words.new(0)
    words.increment(copy, source, stream)
    gpu.call("cuMemFree_v2", source)
    assert words.read(copy) == 5


def statuses_around_a_fault():
    with cu.Driver() as gpu:
        faulty, other = two_streams(gpu)
        gpu.launch(gpu.function(probe("trap;")), [0, 0], stream=faulty)
        return [gpu.status("cuStreamSynchronize", s) for s in (other, faulty, other)]


def test_a_fault_appears_when_its_work_is_waited_for_and_then_stays():
    assert in_new_process(statuses_around_a_fault) == [0, cu.LAUNCH_FAILED, cu.LAUNCH_FAILED]
