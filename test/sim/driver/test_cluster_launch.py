"""The rules for launching clusters, and for the targets that have them."""

import ctypes

import cuda_driver as cu
import numpy as np
import pytest
from ptx_probe import in_new_process, probe

CLUSTER_WIDTH, CLUSTER_HEIGHT, CLUSTER_DEPTH, ALLOWS_LARGE_CLUSTERS = range(11, 15)
MULTIPROCESSOR_COUNT = 16
COOPERATIVE, PRIORITY = 2, 8
REPORT_CLUSTER = """mov.u32 %r0, %cluster_nctaid.x; mov.u32 %r1, %cluster_nctaid.y;
    mov.u32 %r2, %cluster_nctaid.z; st.global.v4.u32 [%out], {%r0, %r1, %r2, 0};"""


def reporter(gpu, directives=""):
    return gpu.function(probe(REPORT_CLUSTER, directives=directives, target="sm_90"))


def cluster_seen(gpu, function, grid=(16, 6, 2), cluster=None):
    """The cluster that the kernel ran in, or the status of the refusal."""
    out = np.zeros(4, np.uint32)
    try:
        gpu.run(function, [out, 0], grid=grid, block=1, cluster=cluster)
    except cu.DriverError as error:
        return error.status
    return tuple(out[:3])


@pytest.mark.parametrize(
    ("directives", "cluster", "outcome"),
    [
        ("", None, (1, 1, 1)),
        ("", (2, 2, 2), (2, 2, 2)),
        ("", (4, 3), cu.INVALID_CLUSTER_SIZE),
        ("", (1, 4), cu.INVALID_CLUSTER_SIZE),
        ("", (2, 0), cu.INVALID_CLUSTER_SIZE),
        ("", (2**31, 2**31, 4), cu.INVALID_CLUSTER_SIZE),
        (".reqnctapercluster 2, 3", None, (2, 3, 1)),
        (".reqnctapercluster 2, 3", (2, 3), (2, 3, 1)),
        (".reqnctapercluster 2, 3", (2, 1), cu.INVALID_CLUSTER_SIZE),
        (".reqnctapercluster 3", None, cu.INVALID_CLUSTER_SIZE),
        (".reqnctapercluster 16", None, cu.INVALID_CLUSTER_SIZE),
        (".maxclusterrank 4", (2, 2), (2, 2, 1)),
        (".maxclusterrank 4", (2, 3), cu.INVALID_CLUSTER_SIZE),
        (".explicitcluster", 2, (2, 1, 1)),
        (".explicitcluster", None, cu.INVALID_CLUSTER_SIZE),
    ],
)
def test_cluster_sizes(newest_gpu, directives, cluster, outcome):
    assert cluster_seen(newest_gpu, reporter(newest_gpu, directives), cluster=cluster) == outcome


def test_more_than_eight_blocks_need_opting_in(newest_gpu):
    function = reporter(newest_gpu)
    assert cluster_seen(newest_gpu, function, cluster=16) == cu.INVALID_CLUSTER_SIZE
    newest_gpu.call("cuFuncSetAttribute", function, ALLOWS_LARGE_CLUSTERS, 1)
    assert cluster_seen(newest_gpu, function, cluster=16) == (16, 1, 1)
    assert cluster_seen(newest_gpu, function, grid=17, cluster=17) == cu.INVALID_CLUSTER_SIZE


def test_attributes_can_require_a_cluster_unless_the_kernel_has(newest_gpu):
    function = reporter(newest_gpu)
    newest_gpu.call("cuFuncSetAttribute", function, CLUSTER_WIDTH, 4)
    assert cluster_seen(newest_gpu, function) == cu.INVALID_CLUSTER_SIZE
    newest_gpu.call("cuFuncSetAttribute", function, CLUSTER_HEIGHT, 1)
    newest_gpu.call("cuFuncSetAttribute", function, CLUSTER_DEPTH, 2)
    assert cluster_seen(newest_gpu, function) == (4, 1, 2)

    fixed = reporter(newest_gpu, ".reqnctapercluster 2")
    assert newest_gpu.get("cuFuncGetAttribute", CLUSTER_WIDTH, fixed, kind=ctypes.c_int) == 2
    assert newest_gpu.status("cuFuncSetAttribute", fixed, CLUSTER_WIDTH, 4) == cu.NOT_PERMITTED


def test_older_devices_have_no_clusters(gpu):
    assert cluster_seen(gpu, gpu.function(probe("")), cluster=2) == cu.INVALID_CLUSTER_SIZE


@pytest.mark.parametrize(
    ("attribute", "status"),
    [((PRIORITY, (1,)), 0), ((COOPERATIVE, (1,)), cu.NOT_SUPPORTED), ((99, ()), cu.INVALID_VALUE)],
)
def test_other_launch_attributes(gpu, attribute, status):
    value = ctypes.c_uint64()
    arguments = (ctypes.c_void_p * 2)(*[ctypes.addressof(value)] * 2)
    config = cu.launch_config(attributes=[attribute])
    assert (
        gpu.status("cuLaunchKernelEx", config, gpu.function(probe("")), arguments, None) == status
    )


def test_a_cluster_cannot_span_groups_of_multiprocessors(newest_gpu):
    function, shared = reporter(newest_gpu), 200 * 1024
    newest_gpu.allow_shared(function, shared)

    def ask(query, cluster):
        config = cu.launch_config(block=128, shared=shared, cluster=cluster)
        return newest_gpu.get(query, function, config, kind=ctypes.c_int)

    assert [ask("cuOccupancyMaxActiveClusters", size) for size in (1, 2, 4, 8)] == [132, 66, 33, 16]
    assert ask("cuOccupancyMaxPotentialClusterSize", None) == 8
    with pytest.raises(cu.DriverError, match="gives a cluster size"):
        ask("cuOccupancyMaxActiveClusters", None)


def size_of_device():
    with cu.Driver("sm_90") as gpu:
        function, config = reporter(gpu), cu.launch_config(block=1024, cluster=4)
        return (
            gpu.get("cuDeviceGetAttribute", MULTIPROCESSOR_COUNT, 0, kind=ctypes.c_int),
            gpu.get("cuOccupancyMaxActiveClusters", function, config, kind=ctypes.c_int),
        )


def test_the_device_can_be_shrunk():
    environment = {"TILEFUSE_SIM_MULTIPROCESSORS": "5"}
    assert in_new_process(size_of_device, environment=environment) == (5, 2)


@pytest.mark.parametrize(
    ("text", "enough", "too_little"),
    [
        ({"body": "wgmma.fence.sync.aligned;"}, "sm_90a", "sm_90"),
        ({"body": "setmaxnreg.dec.sync.aligned.u32 40;"}, "sm_90a", "sm_90"),
        ({"body": "barrier.cluster.arrive;"}, "sm_90", "sm_89"),
        ({"body": "", "directives": ".reqnctapercluster 2"}, "sm_90", "sm_89"),
    ],
)
def test_hopper_features_need_their_target(newest_gpu, text, enough, too_little):
    newest_gpu.load(probe(**text, target=enough))
    with pytest.raises(cu.DriverError, match=enough) as refusal:
        newest_gpu.load(probe(**text, target=too_little))
    assert refusal.value.status == cu.INVALID_PTX
