//===- Context.h - A context and what stays in it ---------------*- C++ -*-===//

#ifndef TILEFUSE_RUNTIME_DEVICE_CONTEXT_H
#define TILEFUSE_RUNTIME_DEVICE_CONTEXT_H

#include "Device/Device.h"
#include "Device/Owned.h"

#include <map>
#include <mutex>

namespace tilefuse::runtime {

/// The caller's context or a device's primary one, with the code and the memory
/// that stay in it for as long as this object lives.
class Context : NonCopyable {
public:
  /// Retains the primary context if `borrowed` is null.
  Context(const Device &device, CUcontext borrowed);
  ~Context();

  enum class Purpose {
    /// Only queueing work, which costs the fewest driver calls.
    Queue,
    /// Also allocating, freeing and waiting. A capture in progress would
    /// forbid these, and be ruined by them, though they are no part of it.
    Manage,
    /// As Manage, but never throws.
    Destroy
  };

  /// Makes the context current on this thread, for one scope.
  class Scope : NonCopyable {
  public:
    explicit Scope(const Context &context, Purpose purpose = Purpose::Manage);
    ~Scope() { leave(); }

  private:
    void leave() noexcept;

    Driver &driver;
    bool isPushed = false, isRelaxed = false;
    CaptureMode otherMode = CaptureMode::Relaxed;
  };

  const Device &getDevice() const { return device; }
  Driver &getDriver() const { return device.driver; }

  /// These need a Scope. A context takes one PTX module.
  CUmodule loadPtx(const std::string &ptx, const std::string &target);
  CUdeviceptr allocate(size_t size) const;
  void free(CUdeviceptr address) const;

private:
  Device device;
  CUcontext handle;
  bool isPrimary;
  OwnedModule module;
  mutable std::mutex allocationsMutex;
  mutable std::map<CUdeviceptr, DeviceMemory> allocations;
};

} // namespace tilefuse::runtime

#endif // TILEFUSE_RUNTIME_DEVICE_CONTEXT_H
