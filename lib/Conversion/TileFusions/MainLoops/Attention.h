//===- Attention.h - The main loop of attention -----------------*- C++ -*-===//

#ifndef TILEFUSE_LIB_CONVERSION_TILEFUSIONS_MAINLOOPS_ATTENTION_H
#define TILEFUSE_LIB_CONVERSION_TILEFUSIONS_MAINLOOPS_ATTENTION_H

#include "../Grid.h"
#include "OnlineSoftmax.h"

namespace tilefuse {

/// Walks over the block's share of the keys. The top and the mass are columns.
SoftmaxState emitAttention(KernelBuilder &builder,
                           const graph::FusedRegion &region,
                           const graph::Schedule &schedule, const Grid &grid);

} // namespace tilefuse

#endif // TILEFUSE_LIB_CONVERSION_TILEFUSIONS_MAINLOOPS_ATTENTION_H
