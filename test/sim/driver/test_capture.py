"""Stream capture: what it records, what it forbids, and launching its graphs."""

import ctypes
from concurrent.futures import ThreadPoolExecutor

import cuda_driver as cu
import numpy as np
import pytest
from ptx_probe import in_new_process
from stream_support import BLOCKING, NON_BLOCKING, Words, end_capture

GLOBAL, THREAD_LOCAL, RELAXED = range(3)
NOT_CAPTURING, ACTIVE, SPOILED = range(3)
UNSUPPORTED, INVALIDATED, MERGE, UNMATCHED, UNJOINED = range(900, 905)
ISOLATION, IMPLICIT, CAPTURED_EVENT, WRONG_THREAD = range(905, 909)


class Scene:
    """Two streams, an event and two words, made before any capture."""

    def __init__(self, gpu, flags=BLOCKING):
        self.gpu, self.words = gpu, Words(gpu)
        self.main, self.side = (gpu.get("cuStreamCreate", flags) for _ in range(2))
        self.event = gpu.get("cuEventCreate", 0)
        self.x, self.y = self.words.new(0), self.words.new(0)

    def begin(self, mode=GLOBAL):
        self.gpu.call("cuStreamBeginCapture_v2", self.main, mode)

    def follow(self, waiter, stream):
        self.gpu.call("cuEventRecord", self.event, stream)
        return self.gpu.status("cuStreamWaitEvent", waiter, self.event, 0)

    def state(self, stream):
        state = ctypes.c_int(-1)
        self.gpu.call("cuStreamIsCapturing", stream, ctypes.byref(state))
        return state.value

    def allocate(self):
        return self.gpu.status("cuMemAlloc_v2", ctypes.byref(ctypes.c_uint64()), 4)

    def instantiate(self):
        status, graph = end_capture(self.gpu, self.main)
        assert status == 0, self.gpu.last_error()
        executable = self.gpu.get("cuGraphInstantiateWithFlags", graph, 0)
        self.gpu.call("cuGraphDestroy", graph)
        return executable

    def elsewhere(self, function):
        """Calls `function` on another thread."""

        def in_context():
            self.gpu.call("cuCtxSetCurrent", self.gpu.context)
            return function()

        with ThreadPoolExecutor(1) as pool:
            return pool.submit(in_context).result()


@pytest.fixture
def scene(gpu):
    return Scene(gpu)


def test_captured_work_runs_once_for_each_launch(gpu, scene):
    scene.begin()
    scene.words.increment(scene.y, scene.x, scene.main)
    gpu.call("cuMemcpyDtoDAsync_v2", scene.x, scene.y, 4, scene.main)
    assert scene.state(scene.main) == ACTIVE
    executable = scene.instantiate()
    assert scene.state(scene.main) == NOT_CAPTURING
    assert scene.words.read(scene.x) == 0
    # Launches of one graph are ordered even across streams.
    for stream in (scene.main, scene.side, scene.main):
        gpu.call("cuGraphLaunch", executable, stream)
    gpu.call("cuGraphExecDestroy", executable)
    assert scene.words.read(scene.x) == 3
    assert gpu.status("cuGraphLaunch", executable, 0) == cu.INVALID_VALUE


@pytest.mark.parametrize(("joins_first", "expected"), [(True, 8), (False, 1)])
def test_a_graph_keeps_only_the_order_that_was_captured(gpu, scene, joins_first, expected):
    scene.begin()
    assert scene.follow(scene.side, scene.main) == 0
    scene.words.fill(scene.x, 7, scene.side)
    if joins_first:
        scene.follow(scene.main, scene.side)
    scene.words.increment(scene.y, scene.x, scene.main)
    scene.follow(scene.main, scene.side)
    gpu.call("cuGraphLaunch", scene.instantiate(), scene.main)
    assert scene.state(scene.side) == NOT_CAPTURING
    assert scene.words.read(scene.y) == expected


def test_a_captured_upload_reads_the_host_when_it_runs(gpu, scene):
    host = np.uint32([1])
    scene.begin()
    gpu.call("cuMemcpyHtoDAsync_v2", scene.x, host, 4, scene.main)
    executable = scene.instantiate()
    host[0] = 2
    gpu.call("cuGraphLaunch", executable, scene.main)
    assert scene.words.read(scene.x) == 2


def query_captured_event(scene):
    scene.gpu.call("cuEventRecord", scene.event, scene.main)
    return scene.gpu.status("cuEventQuery", scene.event)


def merge_captures(scene):
    scene.gpu.call("cuStreamBeginCapture_v2", scene.side, GLOBAL)
    return scene.follow(scene.main, scene.side)


def end_in_the_fork(scene):
    scene.follow(scene.side, scene.main)
    return end_capture(scene.gpu, scene.side)[0]


VIOLATIONS = {
    "wait for the stream": (lambda s: s.gpu.status("cuStreamSynchronize", s.main), UNSUPPORTED),
    "query the stream": (lambda s: s.gpu.status("cuStreamQuery", s.main), UNSUPPORTED),
    "wait for the context": (lambda s: s.gpu.status("cuCtxSynchronize"), UNSUPPORTED),
    "allocate": (Scene.allocate, UNSUPPORTED),
    "free": (lambda s: s.gpu.status("cuMemFree_v2", s.y), UNSUPPORTED),
    "use the legacy stream": (lambda s: s.gpu.status("cuMemsetD32_v2", s.x, 0, 1), IMPLICIT),
    "query a captured event": (query_captured_event, CAPTURED_EVENT),
    "wait for uncaptured work": (lambda s: s.follow(s.main, s.side), ISOLATION),
    "merge captures": (merge_captures, MERGE),
    "end in a fork": (end_in_the_fork, UNMATCHED),
    "end in another thread": (
        lambda s: s.elsewhere(lambda: end_capture(s.gpu, s.main)[0]),
        WRONG_THREAD,
    ),
}


@pytest.mark.parametrize("name", VIOLATIONS)
def test_a_broken_rule_spoils_the_capture_until_it_is_ended(gpu, scene, name):
    violate, status = VIOLATIONS[name]
    scene.begin()
    assert violate(scene) == status
    assert scene.state(scene.main) == SPOILED
    assert gpu.status("cuMemsetD32Async", scene.x, 1, 1, scene.main) == INVALIDATED
    assert end_capture(gpu, scene.main) == (INVALIDATED, 0)
    assert gpu.status("cuStreamSynchronize", scene.main) == 0


def test_a_fork_must_be_joined(gpu, scene):
    scene.begin()
    scene.follow(scene.side, scene.main)
    scene.words.fill(scene.x, 7, scene.side)
    assert end_capture(gpu, scene.main) == (UNJOINED, 0)
    assert scene.words.read(scene.x) == 0


def test_misplaced_begin_and_end(gpu, scene):
    assert gpu.status("cuStreamBeginCapture_v2", 0, GLOBAL) == UNSUPPORTED
    assert gpu.status("cuStreamBeginCapture_v2", scene.main, 3) == cu.INVALID_VALUE
    assert end_capture(gpu, scene.main) == (cu.ILLEGAL_STATE, 0)
    scene.begin()
    assert gpu.status("cuStreamBeginCapture_v2", scene.main, GLOBAL) == cu.ILLEGAL_STATE
    assert gpu.status("cuStreamIsCapturing", 0, ctypes.byref(ctypes.c_int())) == IMPLICIT
    assert scene.state(scene.main) == ACTIVE


def test_a_non_blocking_capture_leaves_the_legacy_stream_usable(gpu):
    scene = Scene(gpu, NON_BLOCKING)
    scene.begin()
    scene.words.fill(scene.x, 7, 0)
    assert scene.words.read(scene.x) == 7
    assert scene.state(scene.main) == ACTIVE


@pytest.mark.parametrize(
    ("capture_mode", "thread_mode", "own_thread", "other_thread"),
    [
        (GLOBAL, GLOBAL, UNSUPPORTED, UNSUPPORTED),
        (GLOBAL, THREAD_LOCAL, UNSUPPORTED, 0),
        (GLOBAL, RELAXED, 0, 0),
        (THREAD_LOCAL, GLOBAL, UNSUPPORTED, 0),
        (RELAXED, GLOBAL, 0, 0),
    ],
)
def test_modes_decide_who_may_allocate(
    gpu, scene, capture_mode, thread_mode, own_thread, other_thread
):
    def allocate_in_mode():
        mode = ctypes.c_int(thread_mode)
        gpu.call("cuThreadExchangeStreamCaptureMode", ctypes.byref(mode))
        status = scene.allocate()
        gpu.call("cuThreadExchangeStreamCaptureMode", ctypes.byref(mode))
        return status

    scene.begin(capture_mode)
    assert scene.elsewhere(allocate_in_mode) == other_thread
    assert allocate_in_mode() == own_thread


def launch_after(release):
    with cu.Driver() as gpu:
        scene = Scene(gpu)
        scene.begin()
        scene.words.fill(scene.x, 7, scene.main)
        scene.words.increment(scene.y, scene.y, scene.main)
        executable = scene.instantiate()
        gpu.call(release, scene.x if release == "cuMemFree_v2" else scene.words.module)
        gpu.call("cuGraphLaunch", executable, scene.main)
        return gpu.status("cuCtxSynchronize")


@pytest.mark.parametrize(
    ("release", "status"),
    [("cuMemFree_v2", cu.ILLEGAL_ADDRESS), ("cuModuleUnload", cu.LAUNCH_FAILED)],
)
def test_a_graph_that_outlives_what_it_uses_faults(release, status):
    assert in_new_process(launch_after, release) == status
