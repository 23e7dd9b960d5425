// The names and descriptions of result codes.

#include "driver/DriverApi.h"

#include <array>

namespace tilefuse::sim {
namespace {

struct ErrorText {
  int code;
  const char *name;
  const char *description;
};

// The simulator's own codes, and those that callers commonly ask about.
constexpr auto errorTexts = std::to_array<ErrorText>({
    {0, "CUDA_SUCCESS", "no error"},
    {1, "CUDA_ERROR_INVALID_VALUE", "invalid argument"},
    {2, "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"},
    {3, "CUDA_ERROR_NOT_INITIALIZED", "the driver is not initialised"},
    {4, "CUDA_ERROR_DEINITIALIZED", "the driver is shutting down"},
    {34, "CUDA_ERROR_STUB_LIBRARY", "the driver is a stub library"},
    {100, "CUDA_ERROR_NO_DEVICE", "there is no device"},
    {101, "CUDA_ERROR_INVALID_DEVICE", "invalid device number"},
    {200, "CUDA_ERROR_INVALID_IMAGE", "invalid module image"},
    {201, "CUDA_ERROR_INVALID_CONTEXT", "invalid or missing context"},
    {209, "CUDA_ERROR_NO_BINARY_FOR_GPU", "no code suits this device"},
    {218, "CUDA_ERROR_INVALID_PTX", "the PTX was refused"},
    {221, "CUDA_ERROR_JIT_COMPILER_NOT_FOUND", "the PTX compiler is missing"},
    {222, "CUDA_ERROR_UNSUPPORTED_PTX_VERSION", "the PTX is too new"},
    {223, "CUDA_ERROR_JIT_COMPILATION_DISABLED", "compiling PTX is disabled"},
    {400, "CUDA_ERROR_INVALID_HANDLE", "invalid handle"},
    {401, "CUDA_ERROR_ILLEGAL_STATE", "not allowed in the present state"},
    {500, "CUDA_ERROR_NOT_FOUND", "the name was not found"},
    {600, "CUDA_ERROR_NOT_READY", "the work has not finished"},
    {700, "CUDA_ERROR_ILLEGAL_ADDRESS", "a kernel used an illegal address"},
    {701, "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", "the launch needs too much"},
    {702, "CUDA_ERROR_LAUNCH_TIMEOUT", "a kernel ran for too long"},
    {709, "CUDA_ERROR_CONTEXT_IS_DESTROYED", "the context is destroyed"},
    {710, "CUDA_ERROR_ASSERT", "a kernel's assertion failed"},
    {715, "CUDA_ERROR_ILLEGAL_INSTRUCTION", "a kernel misused an instruction"},
    {716, "CUDA_ERROR_MISALIGNED_ADDRESS",
     "a kernel used a misaligned address"},
    {717, "CUDA_ERROR_INVALID_ADDRESS_SPACE", "a kernel used the wrong space"},
    {719, "CUDA_ERROR_LAUNCH_FAILED", "a kernel failed"},
    {800, "CUDA_ERROR_NOT_PERMITTED", "the operation is not permitted"},
    {801, "CUDA_ERROR_NOT_SUPPORTED", "the operation is not supported"},
    {803, "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH", "the driver's parts differ"},
    {900, "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED", "not allowed in a capture"},
    {901, "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED", "the capture has failed"},
    {902, "CUDA_ERROR_STREAM_CAPTURE_MERGE", "two captures would merge"},
    {903, "CUDA_ERROR_STREAM_CAPTURE_UNMATCHED", "the capture began elsewhere"},
    {904, "CUDA_ERROR_STREAM_CAPTURE_UNJOINED", "a fork was not joined"},
    {905, "CUDA_ERROR_STREAM_CAPTURE_ISOLATION", "a wait leaves the capture"},
    {906, "CUDA_ERROR_STREAM_CAPTURE_IMPLICIT", "a capture blocks stream 0"},
    {907, "CUDA_ERROR_CAPTURED_EVENT", "the event belongs to a capture"},
    {908, "CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD",
     "another thread began the capture"},
    {912, "CUDA_ERROR_INVALID_CLUSTER_SIZE", "invalid cluster size"},
    {999, "CUDA_ERROR_UNKNOWN", "unknown error"},
});

Status findText(Status status, const char *ErrorText::*field,
                const char **text) {
  if (!text)
    return Status::InvalidValue;
  *text = nullptr;
  for (const ErrorText &entry : errorTexts)
    if (entry.code == static_cast<int>(status))
      *text = entry.*field;
  return *text ? Status::Success : Status::InvalidValue;
}

} // namespace

Status cuGetErrorName(Status status, const char **name) {
  return findText(status, &ErrorText::name, name);
}

Status cuGetErrorString(Status status, const char **description) {
  return findText(status, &ErrorText::description, description);
}

} // namespace tilefuse::sim
