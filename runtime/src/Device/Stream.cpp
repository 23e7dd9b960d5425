//===- Stream.cpp - Copies and waits on a stream --------------------------===//

#include "Device/Stream.h"

using namespace tilefuse::runtime;

namespace {
/// Rows that are adjacent in a dense array and `pitch` apart in a buffer.
struct Slab {
  size_t denseOffset, bufferOffset, rowBytes, rows, pitch;
};
} // namespace

/// Covers the tensor with as few slabs as its layout allows. The corner
/// [2, 12, 5, 64] of [2, 12, 1024, 64] is one: 24 rows of 5 * 64 elements.
template <typename Visit>
static void forEachSlab(const RunPlan::Tensor &tensor, Visit visit) {
  const std::vector<int64_t> &shape = tensor.shape, &storage = tensor.storage;
  if (tensor.bytes == 0)
    return;
  if (storage.empty())
    return visit(Slab{0, 0, tensor.bytes, 1, tensor.bytes});

  size_t axis = shape.size();
  // Takes axes from the inside, up to and with the first that is not full.
  auto mergeAxes = [&](size_t &used, size_t &whole) {
    for (; axis > 0 && used == whole; --axis) {
      used *= shape[axis - 1];
      whole *= storage[axis - 1];
    }
  };
  size_t rowBytes = getElementSize(tensor.type), pitch = rowBytes;
  size_t rows = 1, storedRows = 1;
  mergeAxes(rowBytes, pitch);
  // The driver takes no larger pitch.
  if (pitch <= INT32_MAX)
    mergeAxes(rows, storedRows);

  for (size_t slab = 0; slab * rows * rowBytes < tensor.bytes; ++slab) {
    size_t offset = 0, stride = storedRows * pitch;
    for (size_t outer = axis, rest = slab; outer-- > 0; rest /= shape[outer]) {
      offset += rest % shape[outer] * stride;
      stride *= storage[outer];
    }
    visit(Slab{slab * rows * rowBytes, offset, rowBytes, rows, pitch});
  }
}

static PitchedCopy::End getHostEnd(const void *array, const Slab &slab) {
  return {.type = MemoryType::Host,
          .host = static_cast<const char *>(array) + slab.denseOffset,
          .pitch = slab.rowBytes};
}

static PitchedCopy::End getDeviceEnd(CUdeviceptr buffer, const Slab &slab) {
  return {.type = MemoryType::Device,
          .device = buffer + slab.bufferOffset,
          .pitch = slab.pitch};
}

bool Stream::isCapturing() const {
  CaptureStatus status = CaptureStatus::None;
  driver.check(driver.cuStreamIsCapturing(handle, &status), "use the stream");
  return status != CaptureStatus::None;
}

void Stream::upload(CUdeviceptr to, const void *from, size_t size) const {
  if (size)
    driver.check(driver.cuMemcpyHtoDAsync(to, from, size, handle), "copy ",
                 size, " bytes to the device");
}

void Stream::download(void *to, CUdeviceptr from, size_t size) const {
  if (size)
    driver.check(driver.cuMemcpyDtoHAsync(to, from, size, handle), "copy ",
                 size, " bytes from the device");
}

void Stream::copy(CUdeviceptr to, CUdeviceptr from, size_t size) const {
  if (size)
    driver.check(driver.cuMemcpyDtoDAsync(to, from, size, handle), "copy ",
                 size, " bytes on the device");
}

void Stream::upload(CUdeviceptr to, const void *from,
                    const RunPlan::Tensor &tensor) const {
  forEachSlab(tensor, [&](const Slab &slab) {
    PitchedCopy rows{getHostEnd(from, slab), getDeviceEnd(to, slab),
                     slab.rowBytes, slab.rows};
    if (slab.rows == 1)
      return upload(rows.to.device, rows.from.host, slab.rowBytes);
    driver.check(driver.cuMemcpy2DAsync(&rows, handle), "copy '",
                 tensor.declared->name, "' to the device");
  });
}

void Stream::download(void *to, CUdeviceptr from,
                      const RunPlan::Tensor &tensor) const {
  forEachSlab(tensor, [&](const Slab &slab) {
    PitchedCopy rows{getDeviceEnd(from, slab), getHostEnd(to, slab),
                     slab.rowBytes, slab.rows};
    if (slab.rows == 1)
      return download(static_cast<char *>(to) + slab.denseOffset,
                      rows.from.device, slab.rowBytes);
    driver.check(driver.cuMemcpy2DAsync(&rows, handle), "copy '",
                 tensor.declared->name, "' from the device");
  });
}

void Stream::record(const OwnedEvent &event) const {
  driver.check(driver.cuEventRecord(event.get(), handle), "record an event");
}

void Stream::follow(const OwnedEvent &event) const {
  driver.check(driver.cuStreamWaitEvent(handle, event.get(), 0),
               "order two streams");
}

void Stream::wait() const {
  driver.check(driver.cuStreamSynchronize(handle), "finish the device's work");
}

void Stream::drain() const noexcept {
  driver.checkCleanup(driver.cuStreamSynchronize(handle),
                      "finish the device's work");
}

Batch::~Batch() {
  if (ownStream.get() || !allocations.empty())
    drain();
}

CUdeviceptr Batch::allocate(size_t size) {
  if (size == 0)
    return 0;
  return allocations.emplace_back(allocateDeviceMemory(driver, size)).get();
}
