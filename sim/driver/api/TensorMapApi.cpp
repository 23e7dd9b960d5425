// Encodes tensor maps, within the limits that the Driver API's manual gives.

#include "driver/Driver.h"
#include "machine/memory/TensorMap.h"

namespace tilefuse::sim {

template <typename... Parts>
static void expect(bool condition, const Parts &...rule) {
  if (!condition)
    fail(Status::InvalidValue, "invalid tensor map: ", rule...);
}

static void checkDestination(const Driver &driver, const void *tensorMap) {
  if (driver.device->sm < 90)
    fail(Status::NotSupported, "tensor maps need an sm_90 device");
  auto address = reinterpret_cast<uintptr_t>(tensorMap);
  expect(address != 0 && address % tensorMapAlignment == 0, "it lies at ",
         Hex{address}, ", and must be aligned to ", tensorMapAlignment,
         " bytes");
}

/// What the tensor's address and strides must be multiples of.
static unsigned granuleOf(const TensorMap &map) {
  return map.interleaveBytes == 32 ? 32 : 16;
}

static void setAddress(TensorMap &map, DevicePointer address) {
  expect(address % granuleOf(map) == 0, "the tensor's address, ", Hex{address},
         ", is not a multiple of ", granuleOf(map));
  map.address = address;
}

static void setModes(TensorMap &map, unsigned dataType, unsigned interleave,
                     unsigned swizzle, unsigned fill) {
  // The packed types and the remaining swizzles belong to later GPUs.
  expect(dataType <= static_cast<unsigned>(TensorElement::TF32Ftz),
         "this device has no data type ", dataType);
  expect(swizzle <= static_cast<unsigned>(Swizzle::Bytes128),
         "this device has no swizzle ", swizzle);
  expect(interleave <= 2, "there is no interleave ", interleave);
  expect(fill <= 1, "there is no out-of-bounds fill ", fill);
  map.element = static_cast<TensorElement>(dataType);
  map.swizzle = static_cast<Swizzle>(swizzle);
  map.interleaveBytes = 16 * interleave;
  map.fillsWithNaN = fill == 1;
  expect(!map.fillsWithNaN || isFloat(map.element),
         "only floating-point types can be filled with NaN");
  expect(map.interleaveBytes != 32 || map.swizzle == Swizzle::Bytes32,
         "32-byte interleave needs the 32-byte swizzle");
}

static void checkInnerBox(const TensorMap &map) {
  if (map.interleaveBytes != 0)
    return;
  unsigned bytes = map.box[0] * bytesOf(map.element);
  expect(bytes % 16 == 0, "the box's inner dimension has ", bytes,
         " bytes, which is not a multiple of 16");
  expect(map.swizzle == Swizzle::None || bytes <= spanOf(map.swizzle),
         "the box's inner dimension has ", bytes,
         " bytes, more than the swizzle's ", spanOf(map.swizzle));
}

Status cuTensorMapEncodeTiled(void *tensorMap, unsigned dataType, unsigned rank,
                              DevicePointer address, const uint64_t *extents,
                              const uint64_t *strides, const uint32_t *box,
                              const uint32_t *elementStrides,
                              unsigned interleave, unsigned swizzle,
                              unsigned l2Promotion, unsigned fill) {
  return withContext([&](Driver &driver, Context &) {
    checkDestination(driver, tensorMap);
    TensorMap map;
    setModes(map, dataType, interleave, swizzle, fill);
    expect(l2Promotion <= 3, "there is no L2 promotion ", l2Promotion);
    setAddress(map, address);

    auto inRange = [](std::string_view what, uint64_t value, uint64_t lowest,
                      uint64_t highest) {
      expect(value >= lowest && value <= highest, what, " ", value,
             " is not between ", lowest, " and ", highest);
      return value;
    };
    map.rank = inRange("rank", rank, interleave == 0 ? 1 : 3, maxTensorRank);
    expect(extents && box && elementStrides && (strides || rank == 1),
           "an array is missing");
    for (unsigned axis = 0; axis < rank; ++axis) {
      map.extents[axis] = inRange("extent", extents[axis], 1, 1ULL << 32);
      map.box[axis] = inRange("box extent", box[axis], 1, 256);
      map.elementStrides[axis] =
          inRange("element stride", elementStrides[axis], 1, 8);
    }
    for (unsigned axis = 0; axis + 1 < rank; ++axis) {
      map.strides[axis] = inRange("stride", strides[axis], 0, (1ULL << 40) - 1);
      expect(strides[axis] % granuleOf(map) == 0, "stride ", strides[axis],
             " is not a multiple of ", granuleOf(map));
    }
    checkInnerBox(map);
    if (map.interleaveBytes == 0)
      map.elementStrides[0] = 1;
    map.encode(tensorMap);
  });
}

Status cuTensorMapReplaceAddress(void *tensorMap, DevicePointer address) {
  return withContext([&](Driver &driver, Context &) {
    checkDestination(driver, tensorMap);
    std::optional<TensorMap> map = TensorMap::decode(tensorMap);
    expect(map.has_value(), "it has not been encoded");
    setAddress(*map, address);
    map->encode(tensorMap);
  });
}

} // namespace tilefuse::sim
