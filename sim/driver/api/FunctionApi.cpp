// A function's attributes, and how many of its blocks and clusters fit at once.

#include "driver/LaunchShape.h"

#include <algorithm>

namespace tilefuse::sim {
namespace {

/// CU_FUNC_ATTRIBUTE_*.
enum FunctionAttribute : int {
  MaxThreadsPerBlock = 0,
  StaticSharedBytes = 1,
  ConstantBytes = 2,
  LocalBytes = 3,
  RegisterCount = 4,
  PtxArchitecture = 5,
  BinaryArchitecture = 6,
  CachesInL1 = 7,
  MaxDynamicSharedBytes = 8,
  PreferredCarveout = 9,
  ClusterSizeMustBeSet = 10,
  ClusterWidth = 11,
  ClusterHeight = 12,
  ClusterDepth = 13,
  AllowsLargeClusters = 14,
  ClusterSchedulingPolicy = 15,
};

/// A cluster stays within one group of multiprocessors. The sizes of the groups
/// vary from one H100 to the next; here they are 16, and the last takes the
/// rest.
uint64_t clustersThatFit(const Device &device, uint64_t blocksEach,
                         uint64_t clusterBlocks) {
  constexpr unsigned groupSize = 16;
  unsigned fullGroups = std::max(device.multiprocessors / groupSize, 1U) - 1;
  unsigned rest = device.multiprocessors - fullGroups * groupSize;
  return fullGroups * (groupSize * blocksEach / clusterBlocks) +
         rest * blocksEach / clusterBlocks;
}

uint32_t &clusterExtent(Function &function, int attribute) {
  Dim3 &cluster = function.requiredCluster;
  if (attribute == ClusterWidth)
    return cluster.x;
  return attribute == ClusterHeight ? cluster.y : cluster.z;
}

int64_t attributeOf(Function &function, const Device &device, int attribute) {
  const Kernel &kernel = *function.kernel;
  switch (attribute) {
  case MaxThreadsPerBlock:
    return threadLimitOf(kernel);
  case StaticSharedBytes:
    return kernel.staticSharedBytes;
  case ConstantBytes:
    return function.module->constants.size;
  case LocalBytes:
    return kernel.localBytes;
  case RegisterCount:
    // An estimate: only the assembler knows.
    return std::min<uint64_t>(
        {kernel.registerRows, 255,
         registersPerMultiprocessor / threadLimitOf(kernel)});
  case PtxArchitecture:
    return function.module->target.sm;
  case BinaryArchitecture:
    return device.sm;
  case CachesInL1:
    return 0;
  case MaxDynamicSharedBytes:
    return function.maxDynamicSharedBytes;
  case PreferredCarveout:
    return function.preferredCarveout;
  case ClusterSizeMustBeSet:
    return kernel.needsExplicitCluster;
  case ClusterWidth:
  case ClusterHeight:
  case ClusterDepth:
    return clusterExtent(function, attribute);
  case AllowsLargeClusters:
    return function.allowsLargeClusters;
  case ClusterSchedulingPolicy:
    return function.clusterSchedulingPolicy;
  default:
    fail(Status::InvalidValue, "unknown function attribute ", attribute);
  }
}

void setAttribute(Function &function, const Device &device, int attribute,
                  int value) {
  const Kernel &kernel = *function.kernel;
  auto valueBetween = [&](int lowest, int highest) {
    if (value < lowest || value > highest)
      fail(Status::InvalidValue, "cannot set function attribute ", attribute,
           " to ", value);
    return value;
  };
  switch (attribute) {
  case MaxDynamicSharedBytes:
    if (value < 0 || kernel.staticSharedBytes + value > device.maxSharedBytes)
      fail(Status::InvalidValue, kernel.name, " cannot have ", value,
           " dynamic and ", kernel.staticSharedBytes,
           " static bytes of shared memory: the device allows ",
           device.maxSharedBytes);
    function.maxDynamicSharedBytes = value;
    break;
  case PreferredCarveout:
    function.preferredCarveout = valueBetween(-1, 100);
    break;
  case ClusterWidth:
  case ClusterHeight:
  case ClusterDepth:
    if (kernel.requiredCluster)
      fail(Status::NotPermitted, "the cluster of ", kernel.name,
           " is fixed by its .reqnctapercluster");
    clusterExtent(function, attribute) = valueBetween(0, INT32_MAX);
    break;
  case AllowsLargeClusters:
    function.allowsLargeClusters = valueBetween(0, 1) == 1;
    break;
  case ClusterSchedulingPolicy:
    function.clusterSchedulingPolicy = valueBetween(0, 2);
    break;
  default:
    fail(Status::InvalidValue, "function attribute ", attribute,
         " cannot be set");
  }
}

unsigned blocksPerMultiprocessor(const Function &function, const Device &device,
                                 int64_t threads, size_t dynamicSharedBytes) {
  if (threads <= 0)
    fail(Status::InvalidValue, "a block needs at least one thread");
  if (static_cast<uint64_t>(threads) > threadLimitOf(*function.kernel) ||
      dynamicSharedBytes > function.maxDynamicSharedBytes)
    return 0;
  uint64_t sharedBytes = alignUp(function.kernel->staticSharedBytes +
                                     dynamicSharedBytes + reservedSharedBytes,
                                 sharedAllocationUnit);
  return std::min<uint64_t>(
      {device.blocksPerMultiprocessor,
       device.threadsPerMultiprocessor / alignUp(threads, warpSize),
       device.sharedBytesPerMultiprocessor() / sharedBytes});
}

void checkHasClusters(const Device &device) {
  if (device.sm < 90)
    fail(Status::NotSupported, "clusters need an sm_90 device");
}

} // namespace

Status cuFuncGetAttribute(int *value, int attribute, Handle function) {
  return withContext([&](Driver &driver, Context &context) {
    required(value) = static_cast<int>(
        attributeOf(lookUp(context.functions, function, "function"),
                    *driver.device, attribute));
  });
}

Status cuFuncSetAttribute(Handle function, int attribute, int value) {
  return withContext([&](Driver &driver, Context &context) {
    setAttribute(lookUp(context.functions, function, "function"),
                 *driver.device, attribute, value);
  });
}

Status cuFuncSetCacheConfig(Handle function, int preference) {
  return withContext([&](Driver &, Context &context) {
    lookUp(context.functions, function, "function");
    if (preference < 0 || preference > 3)
      fail(Status::InvalidValue, "unknown cache preference ", preference);
  });
}

Status cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, Handle function,
                                                   int blockThreads,
                                                   size_t dynamicSharedBytes) {
  return withContext([&](Driver &driver, Context &context) {
    required(blocks) = static_cast<int>(blocksPerMultiprocessor(
        lookUp(context.functions, function, "function"), *driver.device,
        blockThreads, dynamicSharedBytes));
  });
}

Status cuOccupancyMaxActiveClusters(int *clusters, Handle function,
                                    const LaunchConfig *config) {
  return withContext([&](Driver &driver, Context &context) {
    const Function &found = lookUp(context.functions, function, "function");
    checkHasClusters(*driver.device);
    LaunchShape shape = shapeOf(required(config));
    settleCluster(shape, found, *driver.device);
    if (!shape.cluster)
      fail(Status::InvalidClusterSize,
           "neither the function nor the configuration gives a cluster size");
    uint64_t blocks = blocksPerMultiprocessor(
        found, *driver.device, shape.block.volume(), shape.dynamicSharedBytes);
    required(clusters) = static_cast<int>(
        clustersThatFit(*driver.device, blocks, shape.cluster->volume()));
  });
}

Status cuOccupancyMaxPotentialClusterSize(int *blocks, Handle function,
                                          const LaunchConfig *config) {
  return withContext([&](Driver &driver, Context &context) {
    const Function &found = lookUp(context.functions, function, "function");
    checkHasClusters(*driver.device);
    LaunchShape shape = shapeOf(required(config));
    uint64_t size = found.requiredCluster.volume();
    if (size == 0)
      size = clusterLimitOf(found, *driver.device);
    bool fits =
        blocksPerMultiprocessor(found, *driver.device, shape.block.volume(),
                                shape.dynamicSharedBytes) != 0;
    required(blocks) = fits ? static_cast<int>(size) : 0;
  });
}

} // namespace tilefuse::sim
