# A sanitized build links libFuzzer. In any other, a target only replays files.

add_library(tilefuse-fuzz-entry OBJECT Entry.cpp)
if(TILEFUSE_SANITIZE)
  include(Coverage.cmake)
  # Clang would put the C++ library before the sanitizers' runtime, which must come first.
  target_link_options(tilefuse-fuzz-entry INTERFACE -fsanitize=fuzzer -nostdlib++)
  target_link_libraries(tilefuse-fuzz-entry INTERFACE stdc++)
else()
  target_sources(tilefuse-fuzz-entry PRIVATE Replay.cpp)
endif()

tilefuse_tool(fuzz-onnx PCH core SOURCES OnnxTarget.cpp ProtobufMutator.cpp LINKS TilefuseImport)

tilefuse_tool(fuzz-graph-text PCH core
  SOURCES GraphTextTarget.cpp TokenMutator.cpp LINKS TilefuseCompiler)
target_include_directories(fuzz-graph-text PRIVATE ${PROJECT_SOURCE_DIR}/lib)

tilefuse_tool(fuzz-tensor-file SOURCES TensorFileTarget.cpp LINKS TilefuseTensorFiles)

add_executable(fuzz-artifact ArtifactTarget.cpp)
# The runtime asks for libcuda.so.1, and gets the one that is already loaded.
target_link_libraries(fuzz-artifact PRIVATE tilefuse-runtime tilefuse-schema tilefuse-null-driver)
target_link_options(fuzz-artifact PRIVATE LINKER:--no-as-needed)

add_executable(fuzz-ptx PtxTarget.cpp TokenMutator.cpp)
target_link_libraries(fuzz-ptx PRIVATE tilefuse-sim-objects)

set(fuzzers fuzz-artifact fuzz-graph-text fuzz-onnx fuzz-ptx fuzz-tensor-file)
foreach(fuzzer IN LISTS fuzzers)
  target_link_libraries(${fuzzer} PRIVATE tilefuse-fuzz-entry)
endforeach()
set_target_properties(${fuzzers} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_custom_target(fuzz-parsers DEPENDS ${fuzzers} tilefuse)
