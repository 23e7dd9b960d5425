//===- SourceGuard.h - No output replaces the model -------------*- C++ -*-===//

#ifndef TILEFUSE_TOOL_SOURCEGUARD_H
#define TILEFUSE_TOOL_SOURCEGUARD_H

#include "Options.h"

namespace tilefuse::tool {

/// Fails if a flag would write over the model or a file of its weights.
llvm::Error checkSourceIsKept(const Options &options);

} // namespace tilefuse::tool

#endif // TILEFUSE_TOOL_SOURCEGUARD_H
