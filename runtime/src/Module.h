//===- Module.h - An artifact loaded on one device --------------*- C++ -*-===//

#ifndef TILEFUSE_RUNTIME_MODULE_H
#define TILEFUSE_RUNTIME_MODULE_H

#include "Launch/PlanCache.h"

namespace tilefuse::runtime {

/// Threads may share a Module.
class Module {
public:
  Module(std::shared_ptr<const Artifact> artifact,
         const tilefuse_module_options &options);

  const LoadedProgram &getProgram() const { return program; }

  size_t getWorkspaceSize(const tilefuse_call &call) const;
  void runOnHostTensors(const tilefuse_call &call) const;
  void runOnDeviceTensors(const tilefuse_call &call) const;
  void prepare(const tilefuse_call &call) const;

  /// For other ways to run. `lane` is as for a lease, and defaults to the
  /// call's stream.
  PlanCache::Lease lease(const tilefuse_call &call, const void *lane) const {
    return {cache, call, lane};
  }
  PlanCache::Lease lease(const tilefuse_call &call) const;
  /// Queues bound launches, as a graph if the module's options allow one.
  void queue(Launches &launches, const Stream &stream,
             const tilefuse_call &call) const;
  void prepareGraph(Launches &launches) const {
    if (usesGraphs)
      launches.prepareGraph();
  }

private:
  LoadedProgram program;
  bool usesGraphs;
  mutable PlanCache cache;
};

} // namespace tilefuse::runtime

#endif // TILEFUSE_RUNTIME_MODULE_H
