# The runtime's tests run artifacts made by hand, so they need no compiler.

set(simulator_path SIMULATOR_PATH="$<TARGET_FILE:tilefuse-sim>")

# Makes a libcuda.so.1, in a folder of its own.
function(add_test_driver target source)
  add_library(${target} SHARED ${source})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME cuda
    SOVERSION 1
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${target})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/runtime/src)
endfunction()

add_test_driver(tilefuse-null-driver NullDriver.cpp)
add_test_driver(tilefuse-fake-driver FakeDriver.cpp)
target_compile_definitions(tilefuse-fake-driver PRIVATE ${simulator_path})
target_link_libraries(tilefuse-fake-driver PRIVATE ${CMAKE_DL_LIBS})

add_library(tilefuse-artifact-builder STATIC ArtifactBuilder.cpp)
target_include_directories(tilefuse-artifact-builder PUBLIC .)
target_link_libraries(tilefuse-artifact-builder PUBLIC tilefuse-schema)

add_executable(runtime-tests
  AliasTest.cpp
  CppHeaderTest.cpp
  CudaDriverTest.cpp
  DeviceRunTest.cpp
  DLPackTest.cpp
  EmbeddingTest.cpp
  FailureTest.cpp
  HostAllocationTest.cpp
  HostRunTest.cpp
  LoaderTest.cpp
  MemoryTest.cpp
  PipelineTest.cpp
  ProgramChoiceTest.cpp
  ReplayTest.cpp
  ShapesTest.cpp
  Support.cpp
  TimingTest.cpp)
target_compile_definitions(runtime-tests PRIVATE
  ${simulator_path} FAKE_DRIVER_PATH="$<TARGET_FILE:tilefuse-fake-driver>"
  NULL_DRIVER_PATH="$<TARGET_FILE:tilefuse-null-driver>")
target_include_directories(runtime-tests PRIVATE ${PROJECT_SOURCE_DIR}/runtime/src)
target_link_libraries(runtime-tests PRIVATE
  tilefuse-runtime tilefuse-artifact-builder GTest::gtest_main ${CMAKE_DL_LIBS})
target_precompile_headers(runtime-tests PRIVATE
  <gtest/gtest.h> <flatbuffers/flatbuffers.h>)
add_test(NAME runtime COMMAND runtime-tests)

add_executable(released-format-test ReleasedFormatTest.c)
set_target_properties(released-format-test PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_link_libraries(released-format-test PRIVATE tilefuse-runtime)
add_test(NAME runtime-released-format
  COMMAND released-format-test ${CMAKE_CURRENT_SOURCE_DIR}/version1.tfx)

add_test(NAME runtime-exports
  COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DLIBRARY=$<TARGET_FILE:tilefuse-runtime>
    -P ${CMAKE_CURRENT_SOURCE_DIR}/CheckExports.cmake)

# Sanitizers enlarge the library, and do not combine with ThreadSanitizer.
if(NOT TILEFUSE_SANITIZE AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
  include(ThreadSanitizer.cmake)
  if(CMAKE_BUILD_TYPE STREQUAL "Release")
    add_test(NAME runtime-footprint
      COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DREADELF=${CMAKE_READELF}
        -DLIBRARY=$<TARGET_FILE:tilefuse-runtime>
        -P ${CMAKE_CURRENT_SOURCE_DIR}/CheckFootprint.cmake)
  endif()
endif()

foreach(target tilefuse-artifact-builder tilefuse-fake-driver runtime-tests released-format-test)
  add_dependencies(${target} tilefuse-sim)
  # Optimising test code only slows the build. Drivers are called through
  # pointers whose parameter types have other names than the callee's.
  target_compile_options(${target} PRIVATE -O0
    $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)
endforeach()
add_dependencies(runtime-tests tilefuse-fake-driver tilefuse-null-driver)
set_target_properties(runtime-tests released-format-test PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
