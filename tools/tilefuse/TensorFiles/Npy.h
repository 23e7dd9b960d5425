//===- Npy.h - NumPy's .npy files -------------------------------*- C++ -*-===//
//
// NumPy has no bf16, so such tensors are stored as float32.
//
//===----------------------------------------------------------------------===//

#ifndef TILEFUSE_TOOL_TENSORFILES_NPY_H
#define TILEFUSE_TOOL_TENSORFILES_NPY_H

#include "tilefuse/Support/HostTensor.h"
#include "llvm/Support/Error.h"

namespace tilefuse::tool {

constexpr llvm::StringLiteral npyMagic = "\x93NUMPY";
constexpr size_t maxNpyHeaderBytes = UINT16_MAX;
/// The elements start within this many bytes.
constexpr size_t maxNpyDataOffset = npyMagic.size() + 6 + maxNpyHeaderBytes;

/// Reads format 1, 2 or 3, in either element order and either byte order. It is
/// an error for the file to hold another type than `type`.
llvm::Expected<HostTensor> parseNpy(llvm::StringRef contents, ElementType type);

/// Makes parseNpy's checks on the `start` of a file, and returns the stored
/// tensor without its elements.
llvm::Expected<HostTensor> parseNpyHeader(llvm::StringRef start,
                                          size_t fileBytes, ElementType type);

void writeNpy(const HostTensor &tensor, llvm::raw_ostream &stream);

/// Returns "NAME.npy", with what could leave the folder written as %XX.
std::string getNpyFileName(llvm::StringRef tensorName);

} // namespace tilefuse::tool

#endif // TILEFUSE_TOOL_TENSORFILES_NPY_H
