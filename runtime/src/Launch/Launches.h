//===- Launches.h - The launches of a plan, ready to queue ------*- C++ -*-===//
//
// The kernels' parameters are laid out once. When an address changes, only the
// parameters, tensor maps and graph nodes that hold it are made again.
//
// The graph is built node by node. Capturing it would be shorter, but a capture
// makes any other thread's wait for the context fail.
//
//===----------------------------------------------------------------------===//

#ifndef TILEFUSE_RUNTIME_LAUNCH_LAUNCHES_H
#define TILEFUSE_RUNTIME_LAUNCH_LAUNCHES_H

#include "Device/Stream.h"
#include "Launch/LoadedProgram.h"

namespace tilefuse::runtime {

/// For one thread at a time. All but the constructor and the destructor need a
/// Context::Scope.
class Launches : NonCopyable {
public:
  Launches(const LoadedProgram &program, const RunPlan &run);
  ~Launches() { dropGraph(); }

  size_t size() const { return launches.size(); }

  /// Points the kernels at `addresses`: each tensor's, then the workspace's.
  void bind(std::span<const CUdeviceptr> addresses);

  void queueOne(size_t index, const Stream &stream);
  /// Queues them one by one, and reports each to the call's callback.
  void queueEach(const Stream &stream, const tilefuse_call &call);
  /// As `queueEach`, but as one graph if these launches have run before and
  /// the call allows it.
  void replay(const Stream &stream, const tilefuse_call &call);
  /// Makes the graph ahead of `replay`, if one would pay.
  void prepareGraph();

  /// The counters are those of the calling thread's latest launch.
  tilefuse_launch_stats getStats(size_t index) const;

private:
  struct Launch {
    KernelNode kernel;
    size_t firstSlot, firstTensorMap;
    CUgraphNode node = nullptr;
    /// Whether an address has changed since each of these was made.
    bool hasStaleTensorMaps = true, hasStaleNode = false;
  };

  /// A parameter that points into one of the bound buffers.
  struct Use {
    uint32_t launch, slot;
    uint64_t offset;
  };

  const artifact::KernelT &getKernel(size_t index) const;
  bool graphPays() const;
  /// Returns the launch's parameters, once its tensor maps are up to date.
  const KernelNode &refresh(size_t index) {
    if (!tensorMaps.empty() && launches[index].hasStaleTensorMaps)
      encodeTensorMaps(index);
    return launches[index].kernel;
  }
  void encodeTensorMaps(size_t index);
  void buildGraph();
  void updateGraph();
  void dropGraph() noexcept;

  const LoadedProgram &program;
  const RunPlan &run;
  Driver &driver;

  std::vector<Launch> launches;
  /// The host is little-endian, so a 32-bit parameter reads a slot's low half.
  std::vector<uint64_t> slots;
  std::vector<CUtensorMap> tensorMaps;
  /// Each launch's pointers into the two lists above.
  std::vector<void *> parameters;

  std::vector<CUdeviceptr> bound;
  /// For each of `bound`.
  std::vector<std::vector<Use>> uses;

  bool hasRun = false;
  /// The nodes' handles belong to `graph`, so it stays.
  OwnedGraph graph;
  OwnedGraphExec executable;
  std::vector<uint32_t> staleNodes;
};

} // namespace tilefuse::runtime

#endif // TILEFUSE_RUNTIME_LAUNCH_LAUNCHES_H
