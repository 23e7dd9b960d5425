# Builds everything with AddressSanitizer and UndefinedBehaviorSanitizer.

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  message(FATAL_ERROR "TILEFUSE_SANITIZE needs Clang. ${TILEFUSE_SETUP_ADVICE}")
endif()

# The runtime is shared, so that Python can preload it and then load our libraries.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} --print-runtime-dir
  OUTPUT_VARIABLE runtime_dir OUTPUT_STRIP_TRAILING_WHITESPACE)
cmake_path(GET runtime_dir PARENT_PATH runtimes_dir)
find_file(TILEFUSE_ASAN_RUNTIME
  NAMES libclang_rt.asan.so libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so
  PATHS ${runtime_dir} ${runtimes_dir}/linux NO_DEFAULT_PATH REQUIRED)
cmake_path(GET TILEFUSE_ASAN_RUNTIME PARENT_PATH runtime_dir)

# LLVM's archives may lack the type information that the vptr check reads.
set(sanitizers -fsanitize=address,undefined -fno-sanitize=vptr)
add_compile_options(${sanitizers} -fno-sanitize-recover=all -fno-omit-frame-pointer)
add_link_options(${sanitizers} -shared-libsan LINKER:-rpath,${runtime_dir})
