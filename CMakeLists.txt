cmake_minimum_required(VERSION 3.22)
project(tilefuse VERSION 0.1.0 LANGUAGES C CXX)

option(TILEFUSE_BUILD_COMPILER "Build the compiler and its tools (needs MLIR)" ON)
option(TILEFUSE_BUILD_PYTHON "Build the Python extension (needs nanobind)" OFF)
option(TILEFUSE_BUILD_TESTS "Build the tests" ON)
option(TILEFUSE_SANITIZE "Build with AddressSanitizer, UBSan and libFuzzer (needs Clang)" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
add_compile_options(-Wall -Wextra -Wno-unused-parameter)
list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
if(TILEFUSE_SANITIZE)
  include(TilefuseSanitizers)
endif()

# pip comes here with nothing set up.
set(TILEFUSE_SETUP_ADVICE [[
On Debian or Ubuntu, this installs all that the build needs:
  sudo apt-get install g++ clang-22 lld-22 libmlir-22-dev mlir-22-tools llvm-22-dev llvm-22-tools flatbuffers-compiler libflatbuffers-dev libzstd-dev zlib1g-dev
Or set MLIR_DIR to the folder of MLIRConfig.cmake. Or, in a checkout, run
  ./dev wheel
which gets all of it, from conda-forge if need be, and builds a wheel for pip.]])

if(TILEFUSE_BUILD_TESTS)
  enable_testing()
endif()

add_subdirectory(sim)
add_subdirectory(runtime)
if(TILEFUSE_BUILD_COMPILER)
  include(TilefuseMLIR)
  add_subdirectory(include/tilefuse)
  add_subdirectory(lib)
  add_subdirectory(jit)
  add_subdirectory(tools)
  if(TILEFUSE_BUILD_PYTHON)
    add_subdirectory(python)
  endif()
endif()
include(TilefuseInstall)
if(TILEFUSE_BUILD_TESTS)
  add_subdirectory(test)
  add_subdirectory(bench/overhead)
endif()
