// Queries about the one simulated device.

#include "driver/Driver.h"

namespace tilefuse::sim {

static uint32_t attributeOf(const Device &device, int attribute) {
  constexpr int lastAttribute = 147;
  struct Entry {
    int attribute;
    uint32_t value;
  };
  // Numbered, and named in the comments, as CU_DEVICE_ATTRIBUTE_* is.
  const auto entries = std::to_array<Entry>({
      {1, maxBlockThreads},                  // MAX_THREADS_PER_BLOCK
      {2, maxBlockExtent.x},                 // MAX_BLOCK_DIM_X
      {3, maxBlockExtent.y},                 // MAX_BLOCK_DIM_Y
      {4, maxBlockExtent.z},                 // MAX_BLOCK_DIM_Z
      {5, maxGridExtent.x},                  // MAX_GRID_DIM_X
      {6, maxGridExtent.y},                  // MAX_GRID_DIM_Y
      {7, maxGridExtent.z},                  // MAX_GRID_DIM_Z
      {8, defaultSharedBytes},               // MAX_SHARED_MEMORY_PER_BLOCK
      {9, maxConstantBytes},                 // TOTAL_CONSTANT_MEMORY
      {10, warpSize},                        // WARP_SIZE
      {11, maxCopyPitch},                    // MAX_PITCH
      {12, registersPerMultiprocessor},      // MAX_REGISTERS_PER_BLOCK
      {13, device.clockKHz},                 // CLOCK_RATE
      {16, device.multiprocessors},          // MULTIPROCESSOR_COUNT
      {19, 1},                               // CAN_MAP_HOST_MEMORY
      {36, device.memoryClockKHz},           // MEMORY_CLOCK_RATE
      {37, device.memoryBusBits},            // GLOBAL_MEMORY_BUS_WIDTH
      {38, device.l2Bytes},                  // L2_CACHE_SIZE
      {39, device.threadsPerMultiprocessor}, // MAX_THREADS_PER_MULTI...
      {41, 1},                               // UNIFIED_ADDRESSING
      {75, device.sm / 10},                  // COMPUTE_CAPABILITY_MAJOR
      {76, device.sm % 10},                  // COMPUTE_CAPABILITY_MINOR
      {81, device.sharedBytesPerMultiprocessor()}, // MAX_SHARED_MEMORY_PER_M...
      {82, registersPerMultiprocessor},            // MAX_REGISTERS_PER_MULTI...
      {97, device.maxSharedBytes},           // MAX_SHARED_MEMORY_..._OPTIN
      {106, device.blocksPerMultiprocessor}, // MAX_BLOCKS_PER_MULTI...
      {111, reservedSharedBytes},            // RESERVED_SHARED_MEMORY_...
      {120, device.sm >= 90},                // CLUSTER_LAUNCH
      {127, device.sm >= 90},                // TENSOR_MAP_ACCESS_SUPPORTED
  });
  for (const Entry &entry : entries)
    if (entry.attribute == attribute)
      return entry.value;
  if (attribute < 1 || attribute > lastAttribute)
    fail(Status::InvalidValue, "there is no device attribute ", attribute);
  // The rest describe features that the simulator lacks.
  return 0;
}

Status cuDeviceGetCount(int *count) {
  return withDriver([&](Driver &driver) {
    driver.checkInitialized();
    required(count) = 1;
  });
}

Status cuDeviceGet(int *device, int ordinal) {
  return withDriver([&](Driver &driver) {
    driver.checkDevice(ordinal);
    required(device) = ordinal;
  });
}

Status cuDeviceGetName(char *name, int capacity, int device) {
  return withDriver([&](Driver &driver) {
    driver.checkDevice(device);
    if (capacity < 1)
      fail(Status::InvalidValue, "the name's buffer is empty");
    size_t length = driver.device->name.copy(&required(name), capacity - 1);
    name[length] = '\0';
  });
}

Status cuDeviceGetAttribute(int *value, int attribute, int device) {
  return withDriver([&](Driver &driver) {
    driver.checkDevice(device);
    required(value) = static_cast<int>(attributeOf(*driver.device, attribute));
  });
}

Status cuDeviceTotalMem_v2(size_t *bytes, int device) {
  return withDriver([&](Driver &driver) {
    driver.checkDevice(device);
    required(bytes) = driver.device->memoryBytes;
  });
}

} // namespace tilefuse::sim
