//===- Stream.h - Copies and waits on a stream ------------------*- C++ -*-===//

#ifndef TILEFUSE_RUNTIME_DEVICE_STREAM_H
#define TILEFUSE_RUNTIME_DEVICE_STREAM_H

#include "Device/Owned.h"
#include "Launch/RunPlan.h"

namespace tilefuse::runtime {

/// A stream that someone else owns. Its context must be current.
class Stream {
public:
  Stream(Driver &driver, void *handle)
      : driver(driver), handle(static_cast<CUstream>(handle)) {}

  CUstream get() const { return handle; }
  bool isCapturing() const;

  /// Empty copies do nothing.
  void upload(CUdeviceptr to, const void *from, size_t size) const;
  void download(void *to, CUdeviceptr from, size_t size) const;
  void copy(CUdeviceptr to, CUdeviceptr from, size_t size) const;

  /// These copy between a dense host array and the tensor's buffer.
  void upload(CUdeviceptr to, const void *from,
              const RunPlan::Tensor &tensor) const;
  void download(void *to, CUdeviceptr from,
                const RunPlan::Tensor &tensor) const;

  void record(const OwnedEvent &event) const;
  /// Holds later work back until the event has happened.
  void follow(const OwnedEvent &event) const;
  /// Waits for the work so far. A kernel's fault shows here.
  void wait() const;
  /// As `wait`, for a destructor.
  void drain() const noexcept;

protected:
  Driver &driver;

private:
  CUstream handle;
};

/// Work on a stream, and the temporary memory that it uses. The memory is freed
/// only once the work is done, even after an error.
class Batch : public Stream, NonCopyable {
public:
  /// Works on a stream of its own.
  explicit Batch(Driver &driver) : Batch(driver, createStream(driver)) {}
  Batch(Driver &driver, void *stream) : Stream(driver, stream) {}
  ~Batch();

  /// Returns null for 0 bytes.
  CUdeviceptr allocate(size_t size);

private:
  Batch(Driver &driver, OwnedStream stream)
      : Stream(driver, stream.get()), ownStream(std::move(stream)) {}

  OwnedStream ownStream;
  std::vector<DeviceMemory> allocations;
};

} // namespace tilefuse::runtime

#endif // TILEFUSE_RUNTIME_DEVICE_STREAM_H
