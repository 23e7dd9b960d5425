//===- ProgramChoice.h - Picks the program for a device ---------*- C++ -*-===//

#ifndef TILEFUSE_RUNTIME_ARTIFACT_PROGRAMCHOICE_H
#define TILEFUSE_RUNTIME_ARTIFACT_PROGRAMCHOICE_H

#include "tilefuse/Artifact/Container.h"
#include "tilefuse/tilefuse.h"

namespace tilefuse::runtime {

/// Of the programs that the device and its driver can run, returns the one for
/// the newest GPU. If there is none, fails with each program's reason.
const artifact::ProgramT &chooseProgram(const artifact::PlanT &plan,
                                        const tilefuse_device_info &device);

} // namespace tilefuse::runtime

#endif // TILEFUSE_RUNTIME_ARTIFACT_PROGRAMCHOICE_H
