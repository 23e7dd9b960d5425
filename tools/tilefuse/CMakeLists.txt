add_custom_command(
  OUTPUT Options.inc
  COMMAND llvm-tblgen -gen-opt-parser-defs -I ${LLVM_INCLUDE_DIR}
    ${CMAKE_CURRENT_SOURCE_DIR}/Options.td -o Options.inc
  DEPENDS Options.td
  VERBATIM)

tilefuse_library(TilefuseTensorFiles
  SOURCES
    Elements.cpp
    TensorFiles/Npy.cpp
    TensorFiles/Safetensors.cpp
    TensorFiles/TensorFile.cpp
    TensorFiles/Zip.cpp
  LINKS TilefuseImport ZLIB::ZLIB)
target_include_directories(TilefuseTensorFiles PUBLIC .)

tilefuse_tool(tilefuse
  SOURCES
    Interrupts.cpp
    Main.cpp
    Messages.cpp
    Options.cpp
    OutputFiles.cpp
    Progress.cpp
    Setting.cpp
    SourceGuard.cpp
    Commands/BenchCommand.cpp
    Commands/CompileCommand.cpp
    Commands/ExplainCommand.cpp
    Commands/RunCommand.cpp
    Commands/TuneCommand.cpp
    Running/ChildProcess.cpp
    Running/Compare.cpp
    Running/Executable.cpp
    Running/Inputs.cpp
    Running/Trials.cpp
    ${CMAKE_CURRENT_BINARY_DIR}/Options.inc
  LINKS TilefuseCache TilefuseCompiler TilefuseImport TilefuseReport TilefuseTensorFiles
    tilefuse-runtime LLVMOption)
target_include_directories(tilefuse PRIVATE .)
target_include_directories(tilefuse SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
# The runtime loads the simulator by name, so no link orders its build.
add_dependencies(tilefuse tilefuse-sim)
