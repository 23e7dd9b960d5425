//===- HostMemory.h - The size of this machine's memory ---------*- C++ -*-===//

#ifndef TILEFUSE_SUPPORT_HOSTMEMORY_H
#define TILEFUSE_SUPPORT_HOSTMEMORY_H

#include <cstdint>
#include <unistd.h>

namespace tilefuse {

inline int64_t getHostMemoryBytes() {
  return int64_t(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
}

} // namespace tilefuse

#endif // TILEFUSE_SUPPORT_HOSTMEMORY_H
