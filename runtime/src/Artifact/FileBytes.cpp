//===- FileBytes.cpp - A file's bytes, mapped or copied -------------------===//

#include "Artifact/FileBytes.h"

#include "Error.h"

#include <algorithm>
#include <cerrno>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <system_error>
#include <unistd.h>

using namespace tilefuse::runtime;

namespace {
struct Descriptor {
  ~Descriptor() {
    if (number >= 0)
      close(number);
  }
  int number;
};
} // namespace

[[noreturn]] static void failWithErrno() {
  fail(TILEFUSE_IO_ERROR, std::generic_category().message(errno));
}

FileBytes FileBytes::map(const char *path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  Descriptor file{open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  struct stat status{};
  if (file.number < 0 || fstat(file.number, &status) != 0)
    failWithErrno();
  if (!S_ISREG(status.st_mode))
    fail(TILEFUSE_IO_ERROR, "not a regular file");
  auto size = static_cast<size_t>(status.st_size);
  if (size == 0)
    return {};
  void *address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number, 0);
  if (address == MAP_FAILED)
    failWithErrno();
  auto unmap = [size](char *start) { munmap(start, size); };
  return {std::shared_ptr<char[]>(static_cast<char *>(address), unmap), size};
}

FileBytes FileBytes::copy(const void *bytes, size_t size) {
  std::shared_ptr<char[]> data(new char[size]);
  std::copy_n(static_cast<const char *>(bytes), size, data.get());
  return {std::move(data), size};
}
