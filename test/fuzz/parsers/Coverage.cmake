# Instruments the parsers for libFuzzer. The rest runs at full speed.

# Instruments those of the target's sources that match. Further arguments are flags.
function(add_coverage target pattern)
  get_target_property(folder ${target} SOURCE_DIR)
  get_target_property(sources ${target} SOURCES)
  list(TRANSFORM sources PREPEND ${folder}/ REGEX "^[^/]")
  list(FILTER sources INCLUDE REGEX ${pattern})
  if(NOT sources)
    message(FATAL_ERROR "No source of ${target} matches ${pattern}")
  endif()
  set_property(SOURCE ${sources} TARGET_DIRECTORY ${target} APPEND PROPERTY
    COMPILE_OPTIONS -fsanitize-coverage=inline-8bit-counters,pc-table,trace-cmp ${ARGN})
endfunction()

add_coverage(TilefuseImport "/(Onnx|Builder)/")
add_coverage(TilefuseIndex "/Syntax")
add_coverage(TilefuseGraph "/(Aliases|Dialect|Fold|Ops|Verify)[.]cpp")
add_coverage(TilefuseCompiler "/(GraphText|ModelLoad)")
add_coverage(tilefuse-runtime "/src/(Artifact|Launch)/")
add_coverage(TilefuseTensorFiles "/TensorFiles/")
add_coverage(tilefuse-sim-objects "/sim/(ptx|decode)/")
# These files hold each instruction's decoder next to the code that executes it.
add_coverage(tilefuse-sim-objects "/sim/isa/"
  -fsanitize-coverage-allowlist=${CMAKE_CURRENT_LIST_DIR}/decoders.txt
  -fsanitize-coverage-ignorelist=${CMAKE_CURRENT_LIST_DIR}/handlers.txt)
