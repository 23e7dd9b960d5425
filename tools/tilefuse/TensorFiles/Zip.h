//===- Zip.h - The archives behind NumPy's .npz files -----------*- C++ -*-===//

#ifndef TILEFUSE_TOOL_TENSORFILES_ZIP_H
#define TILEFUSE_TOOL_TENSORFILES_ZIP_H

#include "llvm/Support/Error.h"

#include <map>

namespace tilefuse::tool {

struct ZipEntry {
  /// Points into the archive.
  llvm::StringRef packed;
  uint64_t size = 0;
  uint32_t checksum = 0;
  uint16_t method = 0;

  /// Takes stored and deflated entries, and verifies the checksum.
  llvm::Expected<std::string> unpack() const;
  /// Gives at most `count` bytes, which no checksum has verified.
  llvm::Expected<std::string> unpackStart(uint64_t count) const;
};

/// Lists the entries by name. The archive may use the 64-bit extensions.
llvm::Expected<std::map<std::string, ZipEntry>>
listZip(llvm::StringRef archive);

} // namespace tilefuse::tool

#endif // TILEFUSE_TOOL_TENSORFILES_ZIP_H
