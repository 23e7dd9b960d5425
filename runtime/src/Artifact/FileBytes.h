//===- FileBytes.h - A file's bytes, mapped or copied -----------*- C++ -*-===//

#ifndef TILEFUSE_RUNTIME_ARTIFACT_FILEBYTES_H
#define TILEFUSE_RUNTIME_ARTIFACT_FILEBYTES_H

#include <cstddef>
#include <memory>
#include <string_view>

namespace tilefuse::runtime {

/// Read-only bytes that start on at least a 16-byte boundary.
struct FileBytes {
  static FileBytes map(const char *path);
  static FileBytes copy(const void *bytes, size_t size);

  std::string_view view() const { return {data.get(), size}; }

  std::shared_ptr<const char[]> data;
  size_t size = 0;
};

} // namespace tilefuse::runtime

#endif // TILEFUSE_RUNTIME_ARTIFACT_FILEBYTES_H
