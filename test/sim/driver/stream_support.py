"""Small pieces of work whose results show the order in which they ran."""

import ctypes

import numpy as np
from ptx_probe import probe

BLOCKING, NON_BLOCKING = 0, 1
PER_THREAD = 2


class Words:
    """Single words of device memory."""

    def __init__(self, gpu):
        self.gpu = gpu
        self.module = gpu.load(
            probe("ld.global.u32 %r0, [%in]; add.u32 %r0, %r0, 1; st.global.u32 [%out], %r0;")
        )
        self.kernel = gpu.get("cuModuleGetFunction", self.module, b"probe")

    def new(self, value):
        address = self.gpu.upload(np.uint32([value]))
        self.gpu.call("cuStreamSynchronize", 0)
        return address

    def fill(self, address, value, stream):
        self.gpu.call("cuMemsetD32Async", address, value, 1, stream)

    def increment(self, result, source, stream):
        self.gpu.launch(self.kernel, [result, source], block=1, stream=stream)

    def read(self, address):
        return int(self.gpu.download(address, 1, np.uint32)[0])


def end_capture(gpu, stream):
    """Returns the status and the graph."""
    graph = ctypes.c_uint64(1)
    return gpu.status("cuStreamEndCapture", stream, ctypes.byref(graph)), graph.value
