# The extension tilefuse._native. pip builds it as part of tilefuse. ./dev builds
# it alone, for each version of Python and for a wheel, against TILEFUSE_BUILD_DIR.
cmake_minimum_required(VERSION 3.22)

if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type")
  project(tilefuse-python LANGUAGES CXX)
  set(CMAKE_CXX_STANDARD 20)
  set(CMAKE_CXX_STANDARD_REQUIRED ON)
  set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  if(TILEFUSE_SANITIZE)
    include(../cmake/TilefuseSanitizers.cmake)
  endif()
  if(NOT SKBUILD)
    set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${TILEFUSE_BUILD_DIR}/python/site/tilefuse)
  endif()
  add_library(tilefuse-jit INTERFACE)
  target_include_directories(tilefuse-jit INTERFACE ../jit/include ../runtime/include)
  target_link_libraries(tilefuse-jit INTERFACE
    ${TILEFUSE_BUILD_DIR}/lib/libtilefuse-jit.so ${TILEFUSE_BUILD_DIR}/lib/libtilefuse.so)
else()
  set(TILEFUSE_BUILD_DIR ${PROJECT_BINARY_DIR})
endif()

# scikit-build-core names the component for the stable ABI where a wheel uses it.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
find_package(nanobind REQUIRED CONFIG)

nanobind_add_module(_native STABLE_ABI NB_SUPPRESS_WARNINGS
  src/Compiler.cpp src/DLPack.cpp src/Extension.cpp src/Runtime.cpp)
target_compile_options(_native PRIVATE -Wall -Wextra)
target_link_libraries(_native PRIVATE tilefuse-jit)
set_target_properties(_native PROPERTIES INSTALL_RPATH $ORIGIN/lib BUILD_WITH_INSTALL_RPATH ON)
# A RUNPATH would hide the interpreter's RPATH. In a conda environment we would then load
# the system's libstdc++, which may be too old for PyTorch if that is imported after us.
target_link_options(_native PRIVATE LINKER:--disable-new-dtags)
if(TARGET tilefuse)
  add_dependencies(_native tilefuse)
endif()

# The package carries these in the layout of the build, where each finds the others.
if(SKBUILD)
  install(TARGETS _native LIBRARY DESTINATION tilefuse COMPONENT python)
  foreach(file bin/tilefuse lib/libtilefuse.so.0 lib/libtilefuse-jit.so.0 lib/libtilefuse-sim.so)
    cmake_path(GET file PARENT_PATH folder)
    install(PROGRAMS ${TILEFUSE_BUILD_DIR}/${file} DESTINATION tilefuse/${folder} COMPONENT python)
    install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY
        COMMAND \"${CMAKE_STRIP}\" \"\${CMAKE_INSTALL_PREFIX}/tilefuse/${file}\")"
      COMPONENT python)
  endforeach()
endif()
