//===- PlanCache.h - Keeps the plans of recent calls ------------*- C++ -*-===//
//
// A call takes its plan out of the cache and puts it back when it is done. So
// threads share nothing but the list, and no lock is held during a driver call
// or a callback.
//
//===----------------------------------------------------------------------===//

#ifndef TILEFUSE_RUNTIME_LAUNCH_PLANCACHE_H
#define TILEFUSE_RUNTIME_LAUNCH_PLANCACHE_H

#include "Launch/Launches.h"
#include "Launch/Placement.h"

namespace tilefuse::runtime {

/// All that calls of one shape have in common.
struct CachedPlan {
  CachedPlan(const LoadedProgram &program, const tilefuse_call &call)
      : run(program.getPlan(), program.getProgram(), call),
        launches(program, run), placement(run) {}

  const RunPlan run;
  Launches launches;
  DevicePlacement placement;
};

class PlanCache : NonCopyable {
  struct Entry {
    uint64_t hash;
    const void *lane;
    std::unique_ptr<CachedPlan> plan;
  };

public:
  PlanCache(const LoadedProgram &program, size_t capacity);

  /// A plan that one call has to itself.
  class Lease : NonCopyable {
  public:
    /// Checks the call's types and shapes. Calls that may run at once on the
    /// device should differ in `lane`, since a graph never overlaps itself.
    Lease(PlanCache &cache, const tilefuse_call &call, const void *lane);
    ~Lease() { cache.putBack(std::move(entry)); }

    CachedPlan *operator->() const { return entry.plan.get(); }
    CachedPlan &operator*() const { return *entry.plan; }

  private:
    PlanCache &cache;
    Entry entry;
  };

private:
  /// An axis of an input that binds a symbol.
  struct SymbolSite {
    size_t input, axis;
  };

  uint64_t hashShapes(const tilefuse_call &call) const;
  Entry take(const tilefuse_call &call, const void *lane);
  void putBack(Entry entry) noexcept;

  const LoadedProgram &program;
  size_t capacity;
  std::vector<SymbolSite> symbolSites;
  std::mutex mutex;
  /// The most recently used is last.
  std::vector<Entry> entries;
};

} // namespace tilefuse::runtime

#endif // TILEFUSE_RUNTIME_LAUNCH_PLANCACHE_H
