// Copies and fills. Each returns as early as the driver's may, which for some
// of the blocking calls is before the data has arrived.

#include "driver/Driver.h"

#include <algorithm>
#include <cstring>

namespace tilefuse::sim {
namespace {

/// The stream of an asynchronous call, or `blocking`.
using StreamChoice = std::optional<Handle>;
constexpr StreamChoice blocking;

/// How much of an upload from pageable memory can be left in flight.
constexpr size_t stagingBytes = size_t{1} << 20;

/// One end of a copy.
struct Endpoint {
  uint64_t address;
  bool isOnDevice;

  /// Throws an `Error` with `status` if the bytes are not all there.
  uint8_t *resolve(const Driver &driver, uint64_t bytes, Status status) const {
    if (!isOnDevice) {
      if (address == 0 || address >= firstDeviceAddress)
        fail(status, Hex{address}, " is not a host pointer");
      if (isPageable(driver))
        return reinterpret_cast<uint8_t *>(address);
    }
    const Region *region = driver.memory.find(address, bytes);
    if (!region)
      fail(status, "the ", bytes, " bytes at ", Hex{address},
           " are out of bounds, ", driver.memory.describe(address));
    return region->hostAt(address);
  }

  bool isInHostMemory() const { return address < firstDeviceAddress; }
  bool isPageable(const Driver &driver) const {
    return isInHostMemory() && !driver.memory.find(address, 1);
  }
};

Endpoint onDevice(DevicePointer address) { return {address, true}; }

Endpoint onHost(const void *pointer) {
  return {reinterpret_cast<uint64_t>(pointer), false};
}

Endpoint anywhere(DevicePointer address) {
  return {address, address >= firstDeviceAddress};
}

Stream &streamFor(Driver &driver, Context &context, StreamChoice choice) {
  Stream &stream = useStream(driver, context, choice.value_or(0));
  if (Capture *capture = stream.point.active(); capture && !choice)
    capture->violate(Status::CaptureUnsupported,
                     "a blocking copy or fill cannot be captured");
  return stream;
}

/// Finds its memory only when it runs, because a graph can outlive that.
Action copyAction(const Driver &driver, Endpoint to, Endpoint from,
                  size_t bytes) {
  // Memory that is pinned now must still be so then.
  to.isOnDevice = !to.isPageable(driver);
  from.isOnDevice = !from.isPageable(driver);
  return [=, &driver] {
    std::memmove(to.resolve(driver, bytes, Status::IllegalAddress),
                 from.resolve(driver, bytes, Status::IllegalAddress), bytes);
  };
}

/// Returns once the source has been read, with the last bytes still in flight.
void stageUpload(Driver &driver, Context &context, Stream &stream, Endpoint to,
                 Endpoint from, size_t bytes) {
  size_t early = bytes - std::min(bytes, stagingBytes);
  if (early != 0) {
    submit(driver, context, stream, copyAction(driver, to, from, early));
    synchronize(driver, context, stream);
  }
  const auto *source = reinterpret_cast<const uint8_t *>(from.address);
  submit(driver, context, stream,
         [&driver, rest = onDevice(to.address + early),
          staged = std::vector(source + early, source + bytes)] {
           std::ranges::copy(staged, rest.resolve(driver, staged.size(),
                                                  Status::IllegalAddress));
         });
}

Status copy(Endpoint to, Endpoint from, size_t bytes, StreamChoice choice) {
  return withContext([&](Driver &driver, Context &context) {
    Stream &stream = streamFor(driver, context, choice);
    if (bytes == 0)
      return;
    to.resolve(driver, bytes, Status::InvalidValue);
    from.resolve(driver, bytes, Status::InvalidValue);
    bool isCaptured = stream.point.active() != nullptr;
    if (!isCaptured && from.isPageable(driver) && !to.isInHostMemory()) {
      if (!choice)
        synchronize(driver, context, stream);
      stageUpload(driver, context, stream, to, from, bytes);
      return;
    }
    submit(driver, context, stream, copyAction(driver, to, from, bytes));
    bool waits = choice ? to.isPageable(driver) || from.isPageable(driver)
                        : to.isInHostMemory() || from.isInHostMemory();
    if (waits && !isCaptured)
      synchronize(driver, context, stream);
  });
}

/// The start of one row of a pitched copy.
Endpoint rowOf(const PitchedCopy::Side &side, size_t widthBytes, size_t row) {
  enum : unsigned { Host = 1, Device = 2, Unified = 4 };
  if (side.pitch > maxCopyPitch || side.pitch < side.xBytes + widthBytes)
    fail(Status::InvalidValue, "a pitch of ", side.pitch,
         " bytes is too large, or less than a row");
  uint64_t offset = (side.y + row) * side.pitch + side.xBytes;
  if (side.memoryType == Host)
    return {onHost(side.host).address + offset, false};
  if (side.memoryType == Device)
    return onDevice(side.device + offset);
  if (side.memoryType != Unified)
    fail(Status::InvalidValue, "memory type ", side.memoryType,
         " is not simulated");
  return anywhere(side.device + offset);
}

template <typename T>
Status fill(DevicePointer address, T value, size_t count, StreamChoice choice) {
  return withContext([&](Driver &driver, Context &context) {
    Stream &stream = streamFor(driver, context, choice);
    if (address % sizeof(T) != 0 || count > SIZE_MAX / sizeof(T))
      fail(Status::InvalidValue, "cannot fill ", count, " elements of ",
           sizeof(T), " bytes at ", Hex{address});
    if (count == 0)
      return;
    Endpoint to = onDevice(address);
    to.resolve(driver, count * sizeof(T), Status::InvalidValue);
    submit(driver, context, stream, [=, &driver] {
      uint8_t *bytes =
          to.resolve(driver, count * sizeof(T), Status::IllegalAddress);
      std::fill_n(reinterpret_cast<T *>(bytes), count, value);
    });
    if (!choice && to.isInHostMemory())
      synchronize(driver, context, stream);
  });
}

} // namespace

Status cuMemcpy(DevicePointer to, DevicePointer from, size_t bytes) {
  return copy(anywhere(to), anywhere(from), bytes, blocking);
}

Status cuMemcpyHtoD_v2(DevicePointer to, const void *from, size_t bytes) {
  return copy(onDevice(to), onHost(from), bytes, blocking);
}

Status cuMemcpyDtoH_v2(void *to, DevicePointer from, size_t bytes) {
  return copy(onHost(to), onDevice(from), bytes, blocking);
}

Status cuMemcpyDtoD_v2(DevicePointer to, DevicePointer from, size_t bytes) {
  return copy(onDevice(to), onDevice(from), bytes, blocking);
}

Status cuMemcpyAsync(DevicePointer to, DevicePointer from, size_t bytes,
                     Handle stream) {
  return copy(anywhere(to), anywhere(from), bytes, stream);
}

Status cuMemcpyHtoDAsync_v2(DevicePointer to, const void *from, size_t bytes,
                            Handle stream) {
  return copy(onDevice(to), onHost(from), bytes, stream);
}

Status cuMemcpyDtoHAsync_v2(void *to, DevicePointer from, size_t bytes,
                            Handle stream) {
  return copy(onHost(to), onDevice(from), bytes, stream);
}

Status cuMemcpyDtoDAsync_v2(DevicePointer to, DevicePointer from, size_t bytes,
                            Handle stream) {
  return copy(onDevice(to), onDevice(from), bytes, stream);
}

Status cuMemcpy2DAsync_v2(const PitchedCopy *rows, Handle stream) {
  std::vector<std::pair<Endpoint, Endpoint>> copies;
  // Nothing is copied unless every row can be.
  Status status = withContext([&](Driver &driver, Context &) {
    size_t bytes = required(rows).widthBytes;
    for (size_t row = 0; bytes != 0 && row < rows->height; ++row) {
      auto [to, from] =
          copies.emplace_back(rowOf(rows->destination, bytes, row),
                              rowOf(rows->source, bytes, row));
      to.resolve(driver, bytes, Status::InvalidValue);
      from.resolve(driver, bytes, Status::InvalidValue);
    }
  });
  for (auto [to, from] : copies)
    if (status == Status::Success)
      status = copy(to, from, rows->widthBytes, stream);
  return status;
}

Status cuMemsetD8_v2(DevicePointer to, uint8_t value, size_t count) {
  return fill(to, value, count, blocking);
}

Status cuMemsetD16_v2(DevicePointer to, uint16_t value, size_t count) {
  return fill(to, value, count, blocking);
}

Status cuMemsetD32_v2(DevicePointer to, uint32_t value, size_t count) {
  return fill(to, value, count, blocking);
}

Status cuMemsetD8Async(DevicePointer to, uint8_t value, size_t count,
                       Handle stream) {
  return fill(to, value, count, stream);
}

Status cuMemsetD16Async(DevicePointer to, uint16_t value, size_t count,
                        Handle stream) {
  return fill(to, value, count, stream);
}

Status cuMemsetD32Async(DevicePointer to, uint32_t value, size_t count,
                        Handle stream) {
  return fill(to, value, count, stream);
}

} // namespace tilefuse::sim
