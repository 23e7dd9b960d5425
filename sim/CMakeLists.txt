# The simulated GPU. It builds alone (cmake -S sim) or as part of tilefuse.
cmake_minimum_required(VERSION 3.22)

if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  project(tilefuse-sim LANGUAGES CXX)
  option(TILEFUSE_BUILD_TESTS "Build the tests" OFF)
  set(CMAKE_CXX_STANDARD 20)
  set(CMAKE_CXX_STANDARD_REQUIRED ON)
  set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  add_compile_options(-Wall -Wextra)
  enable_testing()
endif()

find_package(Threads REQUIRED)

add_library(tilefuse-sim-objects OBJECT
  checks/ExitChecks.cpp
  checks/Flags.cpp
  checks/MatrixRegisters.cpp
  checks/SharedShadow.cpp
  checks/VectorClock.cpp
  checks/WarpClocks.cpp
  decode/BranchOrder.cpp
  decode/ControlFlow.cpp
  decode/InstructionDecoder.cpp
  decode/KernelDecoder.cpp
  decode/KernelNames.cpp
  decode/RegisterPacking.cpp
  decode/SpecialRegisters.cpp
  driver/Driver.cpp
  driver/LaunchShape.cpp
  driver/LoadedModule.cpp
  driver/Stream.cpp
  driver/WorkQueue.cpp
  driver/api/ContextApi.cpp
  driver/api/CopyApi.cpp
  driver/api/DeviceApi.cpp
  driver/api/ErrorApi.cpp
  driver/api/FunctionApi.cpp
  driver/api/GraphApi.cpp
  driver/api/LaunchApi.cpp
  driver/api/MemoryApi.cpp
  driver/api/ModuleApi.cpp
  driver/api/ProcAddressApi.cpp
  driver/api/SimulatorApi.cpp
  driver/api/StreamApi.cpp
  driver/api/TensorMapApi.cpp
  isa/InstructionSet.cpp
  isa/arithmetic/Arithmetic.cpp
  isa/arithmetic/Bits.cpp
  isa/arithmetic/ByteFormats.cpp
  isa/arithmetic/Compare.cpp
  isa/arithmetic/Convert.cpp
  isa/arithmetic/ConvertPacked.cpp
  isa/arithmetic/FloatArithmetic.cpp
  isa/arithmetic/HalfArithmetic.cpp
  isa/arithmetic/IntegerArithmetic.cpp
  isa/arithmetic/Move.cpp
  isa/matrix/Matrix.cpp
  isa/matrix/MatrixDescriptor.cpp
  isa/matrix/MatrixMultiply.cpp
  isa/matrix/TensorCore.cpp
  isa/matrix/WarpgroupControl.cpp
  isa/matrix/WarpgroupMultiply.cpp
  isa/memory/AsyncCopy.cpp
  isa/memory/Atomic.cpp
  isa/memory/BulkCopy.cpp
  isa/memory/LoadStore.cpp
  isa/memory/TensorBox.cpp
  isa/memory/TensorMapEdit.cpp
  isa/sync/ClusterWide.cpp
  isa/sync/Control.cpp
  isa/sync/Fence.cpp
  isa/sync/Mbarrier.cpp
  isa/sync/WarpWide.cpp
  machine/Block.cpp
  machine/Cluster.cpp
  machine/ClusterQueue.cpp
  machine/Counters.cpp
  machine/Device.cpp
  machine/Launch.cpp
  machine/RegisterPool.cpp
  machine/Warp.cpp
  machine/Warpgroup.cpp
  machine/memory/AsyncCopies.cpp
  machine/memory/BankConflicts.cpp
  machine/memory/BulkCopies.cpp
  machine/memory/GlobalMemory.cpp
  machine/memory/Memory.cpp
  machine/sync/Barriers.cpp
  machine/sync/ClusterBarrier.cpp
  machine/sync/Mbarriers.cpp
  machine/sync/SpinWatch.cpp
  ptx/Lexer.cpp
  ptx/Parser.cpp
  support/Error.cpp
  support/FloatFormats.cpp
  support/HostCpu.cpp)
set_target_properties(tilefuse-sim-objects PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON)
target_include_directories(tilefuse-sim-objects PUBLIC . include)
target_link_libraries(tilefuse-sim-objects PUBLIC Threads::Threads)
# Registers are viewed as words of several widths. PTX rounds a product and a
# sum separately unless it says otherwise, so the host must not fuse them.
target_compile_options(tilefuse-sim-objects PUBLIC
  -fexceptions -fno-strict-aliasing -ffp-contract=off -fno-math-errno
  -fno-trapping-math -Wno-psabi
  $<$<CXX_COMPILER_ID:GNU>:-Wno-ignored-attributes>)
# Every test runs on the simulator, so it is optimised in every build type.
target_compile_options(tilefuse-sim-objects PRIVATE
  $<IF:$<CXX_COMPILER_ID:GNU>,-O3,-O2>)
# Callers declare the entry points with cuda.h's types, not ours.
target_compile_options(tilefuse-sim-objects PRIVATE
  $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)
# Without a timestamp the precompiled header is the same in every build, which
# a compiler cache needs.
target_compile_options(tilefuse-sim-objects PRIVATE
  "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
target_precompile_headers(tilefuse-sim-objects PRIVATE
  <algorithm> <array> <bit> <chrono> <cmath> <condition_variable> <functional>
  <map> <memory> <mutex> <optional> <set> <span> <stdexcept> <string> <vector>)

add_library(tilefuse-sim SHARED)
target_link_libraries(tilefuse-sim PRIVATE tilefuse-sim-objects)
target_include_directories(tilefuse-sim INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
# -Bsymbolic keeps calls between entry points here when a real driver is loaded
# too. nodelete keeps the code that frees a thread's state after a dlclose.
target_link_options(tilefuse-sim PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  LINKER:-Bsymbolic LINKER:-z,nodelete)
set_property(TARGET tilefuse-sim APPEND PROPERTY
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

if(TILEFUSE_BUILD_TESTS)
  add_subdirectory(unittests)
endif()
