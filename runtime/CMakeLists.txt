# libtilefuse.so: loads artifacts and runs them. It links no LLVM and no CUDA.

add_subdirectory(schema)

add_library(tilefuse-runtime SHARED
  src/Api.cpp
  src/DLPack.cpp
  src/Module.cpp
  src/Pipeline.cpp
  src/Timing.cpp
  src/Artifact/Artifact.cpp
  src/Artifact/FileBytes.cpp
  src/Artifact/PlanVerifier.cpp
  src/Artifact/ProgramChoice.cpp
  src/Device/Context.cpp
  src/Device/Device.cpp
  src/Device/Driver.cpp
  src/Device/Stream.cpp
  src/Launch/Launches.cpp
  src/Launch/LoadedProgram.cpp
  src/Launch/Placement.cpp
  src/Launch/PlanCache.cpp
  src/Launch/RunPlan.cpp
  src/Launch/Shapes.cpp
  src/Launch/TensorMaps.cpp)
set_target_properties(tilefuse-runtime PROPERTIES
  OUTPUT_NAME tilefuse
  SOVERSION 0
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# The simulator is loaded with dlopen, so only its header is used here.
target_include_directories(tilefuse-runtime
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  PRIVATE src ${PROJECT_SOURCE_DIR}/sim/include)
target_compile_definitions(tilefuse-runtime PRIVATE TILEFUSE_VERSION="${PROJECT_VERSION}")
target_link_libraries(tilefuse-runtime PRIVATE tilefuse-schema ${CMAKE_DL_LIBS})
target_link_options(tilefuse-runtime PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
