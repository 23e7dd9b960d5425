// Loading modules, and finding what is in them.

#include "driver/Driver.h"

#include <algorithm>

namespace tilefuse::sim {
namespace {

// CU_JIT_*_LOG_BUFFER. The option after each gives the buffer's size.
constexpr int infoLogOption = 3;
constexpr int errorLogOption = 5;

struct JitOptions {
  std::span<const int> keys;
  void **values;

  void **find(int key) const {
    auto found = std::ranges::find(keys, key);
    return found == keys.end() ? nullptr : values + (found - keys.begin());
  }

  /// The size travels in the option's own slot, and comes back as bytes used.
  void writeLog(int bufferOption, std::string_view text) const {
    void **buffer = find(bufferOption);
    void **size = find(bufferOption + 1);
    if (!buffer || !*buffer || !size)
      return;
    auto capacity = static_cast<unsigned>(reinterpret_cast<uintptr_t>(*size));
    if (capacity == 0)
      return;
    auto *log = static_cast<char *>(*buffer);
    size_t length = text.copy(log, capacity - 1);
    log[length] = '\0';
    *size = reinterpret_cast<void *>(length);
  }
};

std::string_view textOf(const void *image) {
  std::string_view text = &required(static_cast<const char *>(image));
  if (text.starts_with("\177ELF") || text.starts_with("\x50\xed\x55\xba"))
    fail(Status::NoBinaryForGpu, "the simulator runs PTX, not machine code");
  if (text.empty())
    fail(Status::InvalidImage, "the module is empty");
  return text;
}

} // namespace

Status cuModuleLoadDataEx(Handle *module, const void *image,
                          unsigned optionCount, const int *options,
                          void **optionValues) {
  return withContext([&](Driver &driver, Context &context) {
    required(module);
    if (optionCount != 0 && (!options || !optionValues))
      fail(Status::InvalidValue, "the JIT options are missing");
    JitOptions jit{{options, optionCount}, optionValues};
    jit.writeLog(infoLogOption, "");
    Handle handle = driver.newHandle();
    try {
      context.modules.try_emplace(handle, textOf(image), *driver.device,
                                  driver.memory);
    } catch (const Error &error) {
      jit.writeLog(errorLogOption, error.what());
      throw;
    }
    jit.writeLog(errorLogOption, "");

    const LoadedModule &loaded = context.modules.at(handle);
    for (const Kernel &kernel : loaded.kernels) {
      uint32_t unclaimed =
          defaultSharedBytes -
          std::min<uint64_t>(kernel.staticSharedBytes, defaultSharedBytes);
      context.functions[driver.newHandle()] = {
          &loaded, &kernel, unclaimed,
          kernel.requiredCluster.value_or(Dim3{0, 0, 0})};
    }
    *module = handle;
  });
}

Status cuModuleLoadData(Handle *module, const void *image) {
  return cuModuleLoadDataEx(module, image, 0, nullptr, nullptr);
}

Status cuModuleUnload(Handle module) {
  return withContext([&](Driver &driver, Context &context) {
    const LoadedModule &loaded = lookUp(context.modules, module, "module");
    driver.finish(driver.work.everything());
    std::erase_if(context.functions, [&](const auto &entry) {
      return entry.second.module == &loaded;
    });
    context.modules.erase(module);
  });
}

Status cuModuleGetFunction(Handle *function, Handle module, const char *name) {
  return withContext([&](Driver &, Context &context) {
    const LoadedModule &loaded = lookUp(context.modules, module, "module");
    std::string_view wanted = &required(name);
    for (const auto &[handle, candidate] : context.functions) {
      if (candidate.module == &loaded && candidate.kernel->name == wanted) {
        required(function) = handle;
        return;
      }
    }
    fail(Status::NotFound, "the module has no kernel ", wanted);
  });
}

Status cuModuleGetGlobal_v2(DevicePointer *address, size_t *bytes,
                            Handle module, const char *name) {
  return withContext([&](Driver &, Context &context) {
    const LoadedModule &loaded = lookUp(context.modules, module, "module");
    auto found = loaded.variables.find(&required(name));
    if (found == loaded.variables.end())
      fail(Status::NotFound, "the module has no variable ", name);
    if (address)
      *address = found->second.address;
    if (bytes)
      *bytes = found->second.size;
  });
}

} // namespace tilefuse::sim
