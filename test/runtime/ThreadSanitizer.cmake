# The thread test, with a copy of the runtime built for ThreadSanitizer.

include(CheckCXXSourceCompiles)
include(CMakePushCheckState)
cmake_push_check_state(RESET)
set(CMAKE_REQUIRED_FLAGS -fsanitize=thread)
check_cxx_source_compiles("int main() {}" TILEFUSE_HAVE_TSAN)
cmake_pop_check_state()
if(NOT TILEFUSE_HAVE_TSAN)
  # The rest still builds, but the suite must not pass without this test.
  unset(TILEFUSE_HAVE_TSAN CACHE)
  add_test(NAME runtime-threads COMMAND ${CMAKE_COMMAND} -E echo
    "ThreadSanitizer is missing: install libclang-rt-22-dev, and configure again")
  set_tests_properties(runtime-threads PROPERTIES WILL_FAIL ON)
  return()
endif()

get_target_property(runtime_sources tilefuse-runtime SOURCES)
list(TRANSFORM runtime_sources PREPEND ${PROJECT_SOURCE_DIR}/runtime/)
# As one file, the copy compiles in a fraction of the time.
add_library(tilefuse-runtime-tsan OBJECT ${runtime_sources})
set_target_properties(tilefuse-runtime-tsan PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(tilefuse-runtime-tsan PUBLIC
  ${PROJECT_SOURCE_DIR}/runtime/include ${PROJECT_SOURCE_DIR}/runtime/src
  ${PROJECT_SOURCE_DIR}/sim/include)
target_compile_definitions(tilefuse-runtime-tsan PRIVATE
  $<TARGET_PROPERTY:tilefuse-runtime,COMPILE_DEFINITIONS>)
target_link_libraries(tilefuse-runtime-tsan PUBLIC tilefuse-schema ${CMAKE_DL_LIBS})

add_test_driver(tilefuse-null-driver-tsan NullDriver.cpp)
target_compile_definitions(tilefuse-null-driver-tsan PRIVATE NULL_DRIVER_YIELDS)

add_executable(thread-test ThreadTest.cpp)
set_target_properties(thread-test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(thread-test PRIVATE tilefuse-runtime-tsan tilefuse-artifact-builder)
add_dependencies(thread-test tilefuse-null-driver-tsan tilefuse-fake-driver)

foreach(target tilefuse-runtime-tsan tilefuse-null-driver-tsan thread-test)
  target_compile_options(${target} PRIVATE -fsanitize=thread -O0 -g1)
  target_link_options(${target} PRIVATE -fsanitize=thread)
endforeach()

add_test(NAME runtime-threads
  COMMAND thread-test $<TARGET_FILE:tilefuse-null-driver-tsan> races)
add_test(NAME runtime-threads-results
  COMMAND thread-test $<TARGET_FILE:tilefuse-fake-driver> results)
add_test(NAME runtime-threads-misuse
  COMMAND thread-test $<TARGET_FILE:tilefuse-null-driver-tsan> misuse)
set_tests_properties(runtime-threads runtime-threads-results runtime-threads-misuse
  PROPERTIES ENVIRONMENT TSAN_OPTIONS=halt_on_error=1)
set_tests_properties(runtime-threads-misuse PROPERTIES
  PASS_REGULAR_EXPRESSION "ThreadSanitizer: data race.*Pipeline")
