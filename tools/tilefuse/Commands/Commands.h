//===- Commands.h - The tool's commands -------------------------*- C++ -*-===//

#ifndef TILEFUSE_TOOL_COMMANDS_COMMANDS_H
#define TILEFUSE_TOOL_COMMANDS_COMMANDS_H

#include "Options.h"

namespace tilefuse::tool {

llvm::Error compileCommand(const Options &options);
llvm::Error runCommand(const Options &options);
llvm::Error explainCommand(const Options &options);
llvm::Error benchCommand(const Options &options);
llvm::Error tuneCommand(const Options &options);

} // namespace tilefuse::tool

#endif // TILEFUSE_TOOL_COMMANDS_COMMANDS_H
