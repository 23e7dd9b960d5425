// Graphs: capturing, building, updating and launching them.

#include "driver/Driver.h"

#include <algorithm>
#include <utility>

namespace tilefuse::sim {

static CaptureMode captureModeOf(unsigned number) {
  if (number > static_cast<unsigned>(CaptureMode::Relaxed))
    fail(Status::InvalidValue, "there is no capture mode ", number);
  return static_cast<CaptureMode>(number);
}

/// Whether every node comes before `end`.
static bool isJoined(const Graph &graph, std::set<size_t> end) {
  for (size_t index = graph.size(); index-- > 0;) {
    if (!end.contains(index))
      return false;
    end.insert(graph[index].after.begin(), graph[index].after.end());
  }
  return true;
}

template <typename T>
static T &findGraph(std::map<Handle, T> &graphs, Handle handle) {
  if (!graphs.contains(handle))
    fail(Status::InvalidValue, Hex{handle}, " is no graph of this kind");
  return graphs.at(handle);
}

static size_t findNode(const Graph &graph, Handle node) {
  auto found = std::ranges::find(graph, node, &GraphNode::handle);
  if (node == 0 || found == graph.end())
    fail(Status::InvalidValue, Hex{node}, " is no node of this graph");
  return found - graph.begin();
}

Status cuStreamBeginCapture_v2(Handle stream, unsigned mode) {
  return withContext([&](Driver &driver, Context &context) {
    Stream &origin = findStream(driver, context, stream);
    if (origin.handle == legacyStream)
      fail(Status::CaptureUnsupported, "the legacy stream cannot be captured");
    if (origin.point.active())
      fail(Status::IllegalState, "the stream is already capturing");
    Capture capture{origin.handle, captureModeOf(mode), thisThread().id};
    origin.point = {std::make_shared<Capture>(capture), {}};
  });
}

Status cuStreamEndCapture(Handle stream, Handle *graph) {
  return withContext([&](Driver &driver, Context &context) {
    required(graph) = 0;
    Stream &origin = findStream(driver, context, stream);
    Capture *capture = origin.point.active();
    if (!capture)
      fail(Status::IllegalState, "the stream is not capturing");
    if (capture->origin != origin.handle)
      capture->violate(Status::CaptureUnmatched,
                       "a capture must end in the stream where it began");
    if (capture->mode != CaptureMode::Relaxed &&
        capture->thread != thisThread().id)
      capture->violate(Status::CaptureWrongThread,
                       "this capture must end in the thread that began it");
    capture->hasEnded = true;
    capture->checkValid();
    if (!isJoined(capture->nodes, origin.point.nodes))
      fail(Status::CaptureUnjoined,
           "a stream that forked from the capture has not been joined");
    *graph = driver.newHandle();
    driver.graphs[*graph] = std::move(capture->nodes);
  });
}

Status cuStreamIsCapturing(Handle stream, int *status) {
  return withContext([&](Driver &driver, Context &context) {
    enum : int { None, Active, Invalidated };
    const Stream &found = findStream(driver, context, stream);
    if (found.handle == legacyStream && captureBlockingLegacyStream(context))
      fail(Status::CaptureImplicit, "a blocking stream is capturing");
    required(status) = None;
    if (const Capture *capture = found.point.active())
      *status = capture->violation ? Invalidated : Active;
  });
}

Status cuThreadExchangeStreamCaptureMode(unsigned *mode) {
  return withDriver([&](Driver &driver) {
    driver.checkInitialized();
    CaptureMode wanted = captureModeOf(required(mode));
    *mode =
        static_cast<unsigned>(std::exchange(thisThread().captureMode, wanted));
  });
}

Status cuGraphCreate(Handle *graph, unsigned flags) {
  return withDriver([&](Driver &driver) {
    driver.checkInitialized();
    if (flags != 0)
      fail(Status::InvalidValue, "cuGraphCreate's flags must be 0");
    required(graph) = driver.newHandle();
    driver.graphs.try_emplace(*graph);
  });
}

Status cuGraphAddKernelNode(Handle *node, Handle graph,
                            const Handle *dependencies, size_t dependencyCount,
                            const KernelNodeParameters *parameters) {
  return withContext([&](Driver &driver, Context &context) {
    Graph &nodes = findGraph(driver.graphs, graph);
    std::set<size_t> after;
    for (size_t i = 0; i < dependencyCount; ++i)
      if (!after.insert(findNode(nodes, (&required(dependencies))[i])).second)
        fail(Status::InvalidValue, "a dependency is listed twice");
    Action action = makeKernelAction(driver, context, required(parameters));
    required(node) = driver.newHandle();
    nodes.push_back({std::move(action), std::move(after), *node});
  });
}

Status cuGraphAddKernelNode_v2(Handle *node, Handle graph,
                               const Handle *dependencies,
                               size_t dependencyCount,
                               const KernelNodeParameters *parameters) {
  return cuGraphAddKernelNode(node, graph, dependencies, dependencyCount,
                              parameters);
}

/// A launch copies the nodes, so those already queued do not change.
Status cuGraphExecKernelNodeSetParams(Handle executable, Handle node,
                                      const KernelNodeParameters *parameters) {
  return withContext([&](Driver &driver, Context &context) {
    ExecutableGraph &graph = findGraph(context.executableGraphs, executable);
    if (!driver.graphs.contains(graph.source))
      fail(Status::InvalidValue, "the node's graph has been destroyed");
    graph.nodes[findNode(graph.nodes, node)].action =
        makeKernelAction(driver, context, required(parameters));
  });
}

Status
cuGraphExecKernelNodeSetParams_v2(Handle executable, Handle node,
                                  const KernelNodeParameters *parameters) {
  return cuGraphExecKernelNodeSetParams(executable, node, parameters);
}

Status cuGraphInstantiateWithFlags(Handle *executable, Handle graph,
                                   uint64_t flags) {
  return withContext([&](Driver &driver, Context &context) {
    // These concern allocation nodes and priorities, which change nothing here.
    constexpr uint64_t freeOnLaunch = 1;
    constexpr uint64_t useNodePriority = 8;
    if ((flags & ~(freeOnLaunch | useNodePriority)) != 0)
      fail(Status::NotSupported, "graph flags ", flags, " are not simulated");
    const Graph &nodes = findGraph(driver.graphs, graph);
    required(executable) = driver.newHandle();
    context.executableGraphs[*executable] = {nodes, graph};
  });
}

Status cuGraphLaunch(Handle executable, Handle stream) {
  return withContext([&](Driver &driver, Context &context) {
    ExecutableGraph &graph = findGraph(context.executableGraphs, executable);
    Stream &host = useStream(driver, context, stream);
    if (Capture *capture = host.point.active())
      capture->violate(Status::CaptureUnsupported,
                       "a graph cannot be launched into a capturing stream");
    submit(driver, context, host, {}, {graph.lastLaunch});
    std::vector<WorkId> launched;
    for (const GraphNode &node : graph.nodes) {
      std::vector<WorkId> after{host.last};
      for (size_t earlier : node.after)
        after.push_back(launched[earlier]);
      launched.push_back(driver.work.add(node.action, std::move(after)));
    }
    submit(driver, context, host, {}, std::move(launched));
    graph.lastLaunch = host.last;
  });
}

Status cuGraphExecDestroy(Handle executable) {
  return withContext([&](Driver &, Context &context) {
    findGraph(context.executableGraphs, executable);
    context.executableGraphs.erase(executable);
  });
}

Status cuGraphDestroy(Handle graph) {
  return withDriver([&](Driver &driver) {
    driver.checkInitialized();
    findGraph(driver.graphs, graph);
    driver.graphs.erase(graph);
  });
}

} // namespace tilefuse::sim
