//===- Inputs.h - A run's inputs, read or drawn at random -------*- C++ -*-===//

#ifndef TILEFUSE_TOOL_RUNNING_INPUTS_H
#define TILEFUSE_TOOL_RUNNING_INPUTS_H

#include "Options.h"

namespace tilefuse::tool {

/// With `isPositive`, floats lie from 0.25 to 1.25, and not around zero.
llvm::Expected<HostTensor> drawTensor(const TensorDeclaration &declared,
                                      llvm::ArrayRef<int64_t> shape,
                                      uint64_t seed, bool isPositive = false);

/// Returns the inputs in declared order. They come from files if the options
/// name any, and then each must have one. Otherwise they are random.
llvm::Expected<std::vector<HostTensor>>
gatherInputs(llvm::ArrayRef<TensorDeclaration> declarations,
             const Options &options);

} // namespace tilefuse::tool

#endif // TILEFUSE_TOOL_RUNNING_INPUTS_H
