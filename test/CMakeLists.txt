# What ctest runs. The Python tests in the other folders are pytest's.

find_package(GTest REQUIRED)

add_subdirectory(runtime)
if(TILEFUSE_BUILD_COMPILER)
  add_subdirectory(jit)
  add_subdirectory(driver)
  add_subdirectory(fuzz/parsers)
  add_subdirectory(lit)
  add_subdirectory(unit)
endif()
