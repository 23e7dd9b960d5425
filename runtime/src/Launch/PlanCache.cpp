//===- PlanCache.cpp - Keeps the plans of recent calls --------------------===//

#include "Launch/PlanCache.h"

#include <set>

using namespace tilefuse::artifact;
using namespace tilefuse::runtime;

PlanCache::PlanCache(const LoadedProgram &program, size_t capacity)
    : program(program), capacity(capacity) {
  const PlanT &plan = program.getPlan();
  std::set<int64_t> seen;
  for (size_t input = 0; input < plan.inputs.size(); ++input) {
    const std::vector<uint32_t> &dims = plan.inputs[input]->dims;
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      const Expr &expr = plan.exprs[dims[axis]];
      if (expr.kind() == ExprKind::Symbol && seen.insert(expr.value()).second)
        symbolSites.push_back({input, axis});
    }
  }
  // So that putting a plan back cannot fail.
  entries.reserve(capacity);
}

/// The call has not been checked yet.
uint64_t PlanCache::hashShapes(const tilefuse_call &call) const {
  constexpr uint64_t multiplier = 0x9e3779b97f4a7c15;
  uint64_t hash = 0;
  for (auto [input, axis] : symbolSites)
    if (input < call.input_count && axis < call.inputs[input].rank &&
        call.inputs[input].shape)
      hash = (hash + call.inputs[input].shape[axis]) * multiplier;
  return hash;
}

PlanCache::Entry PlanCache::take(const tilefuse_call &call, const void *lane) {
  Entry entry{hashShapes(call), lane, nullptr};
  std::scoped_lock lock(mutex);
  for (auto found = entries.end(); found != entries.begin();) {
    --found;
    if (found->hash == entry.hash && found->lane == lane &&
        found->plan->run.matches(call)) {
      entry.plan = std::move(found->plan);
      entries.erase(found);
      break;
    }
  }
  return entry;
}

void PlanCache::putBack(Entry entry) noexcept {
  // Destroyed once the lock is released.
  std::unique_ptr<CachedPlan> evicted;
  std::scoped_lock lock(mutex);
  if (entries.size() == capacity) {
    evicted = std::move(entries.front().plan);
    entries.erase(entries.begin());
  }
  entries.push_back(std::move(entry));
}

PlanCache::Lease::Lease(PlanCache &cache, const tilefuse_call &call,
                        const void *lane)
    : cache(cache), entry(cache.take(call, lane)) {
  if (!entry.plan)
    entry.plan = std::make_unique<CachedPlan>(cache.program, call);
}
