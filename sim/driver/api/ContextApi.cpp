// Contexts, and each thread's stack of current ones. Releasing and popping
// still work after a fault, so that a program can clean up.

#include "driver/Driver.h"

namespace tilefuse::sim {

static void destroyContext(Driver &driver, Handle context) {
  driver.finishQuietly(driver.work.everything());
  driver.contexts.erase(context);
  driver.destroyedContexts.insert(context);
}

static void checkCanBeCurrent(const Driver &driver, Handle context) {
  driver.checkInitialized();
  if (!driver.contexts.contains(context))
    fail(Status::InvalidContext, Hex{context}, " is no live context");
}

Status cuDevicePrimaryCtxRetain(Handle *context, int device) {
  return withDriver([&](Driver &driver) {
    driver.checkDevice(device);
    driver.checkNotFaulted();
    required(context) = Driver::primaryContext;
    driver.contexts.try_emplace(Driver::primaryContext);
    ++driver.primaryRetainCount;
  });
}

Status cuDevicePrimaryCtxRelease_v2(int device) {
  return withDriver([&](Driver &driver) {
    driver.checkDevice(device);
    if (driver.primaryRetainCount == 0)
      fail(Status::InvalidContext, "the primary context is not retained");
    if (--driver.primaryRetainCount == 0)
      destroyContext(driver, Driver::primaryContext);
  });
}

Status cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active) {
  return withDriver([&](Driver &driver) {
    driver.checkDevice(device);
    required(flags) = 0;
    required(active) = driver.primaryRetainCount != 0;
  });
}

Status cuCtxCreate_v4(Handle *context, const void *options, unsigned,
                      int device) {
  return withDriver([&](Driver &driver) {
    driver.checkDevice(device);
    driver.checkNotFaulted();
    // The affinities, their count and the graphics settings; all must be unset.
    struct Options {
      const void *affinities;
      int affinityCount;
      const void *graphics;
    };
    const auto *given = static_cast<const Options *>(options);
    if (given && (given->affinityCount != 0 || given->graphics))
      fail(Status::NotSupported, "context options are not simulated");
    required(context) = driver.newHandle();
    driver.contexts.try_emplace(*context);
    thisThread().contextStack.push_back(*context);
  });
}

Status cuCtxCreate_v3(Handle *context, const void *, int affinityCount,
                      unsigned flags, int device) {
  if (affinityCount == 0)
    return cuCtxCreate_v2(context, flags, device);
  return withDriver([](Driver &) {
    fail(Status::NotSupported, "execution affinity is not simulated");
  });
}

Status cuCtxCreate_v2(Handle *context, unsigned flags, int device) {
  return cuCtxCreate_v4(context, nullptr, flags, device);
}

Status cuCtxDestroy_v2(Handle context) {
  return withDriver([&](Driver &driver) {
    checkCanBeCurrent(driver, context);
    if (context == Driver::primaryContext)
      fail(Status::InvalidContext,
           "the primary context is released, never destroyed");
    destroyContext(driver, context);
    std::vector<Handle> &stack = thisThread().contextStack;
    if (!stack.empty() && stack.back() == context)
      stack.pop_back();
  });
}

Status cuCtxPushCurrent_v2(Handle context) {
  return withDriver([&](Driver &driver) {
    checkCanBeCurrent(driver, context);
    thisThread().contextStack.push_back(context);
  });
}

Status cuCtxPopCurrent_v2(Handle *context) {
  return withDriver([&](Driver &driver) {
    driver.checkInitialized();
    std::vector<Handle> &stack = thisThread().contextStack;
    if (stack.empty())
      fail(Status::InvalidContext, "this thread has no context to pop");
    if (context)
      *context = stack.back();
    stack.pop_back();
  });
}

Status cuCtxSetCurrent(Handle context) {
  return withDriver([&](Driver &driver) {
    driver.checkInitialized();
    if (context != 0)
      checkCanBeCurrent(driver, context);
    std::vector<Handle> &stack = thisThread().contextStack;
    if (!stack.empty())
      stack.pop_back();
    if (context != 0)
      stack.push_back(context);
  });
}

Status cuCtxGetCurrent(Handle *context) {
  return withDriver([&](Driver &driver) {
    driver.checkInitialized();
    const std::vector<Handle> &stack = thisThread().contextStack;
    required(context) = stack.empty() ? 0 : stack.back();
  });
}

Status cuCtxGetDevice_v2(int *device, Handle context) {
  return withDriver([&](Driver &driver) {
    driver.usableContext(context);
    required(device) = 0;
  });
}

Status cuCtxGetDevice(int *device) { return cuCtxGetDevice_v2(device, 0); }

Status cuCtxSynchronize_v2(Handle context) {
  return withDriver([&](Driver &driver) {
    for (auto &[handle, stream] : driver.usableContext(context).streams)
      if (Capture *capture = stream.point.active())
        capture->violate(Status::CaptureUnsupported,
                         "a context cannot be waited for during a capture");
    driver.finish(driver.work.everything());
  });
}

Status cuCtxSynchronize() { return cuCtxSynchronize_v2(0); }

} // namespace tilefuse::sim
