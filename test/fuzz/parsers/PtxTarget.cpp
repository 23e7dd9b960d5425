//===- PtxTarget.cpp - Fuzzes the simulator's PTX parser and decoder ------===//

#include "Target.h"
#include "driver/LoadedModule.h"
#include "machine/Device.h"
#include "support/Error.h"

using namespace tilefuse;

bool fuzz::parse(std::string_view bytes) {
  sim::Device device = *sim::findDevice("sm_90a");
  // A module's variables are filled with zeros, which takes time.
  device.memoryBytes = 1 << 20;
  sim::GlobalMemory memory;
  try {
    sim::LoadedModule module(bytes, device, memory);
  } catch (const sim::Error &) {
    return false;
  }
  return true;
}
