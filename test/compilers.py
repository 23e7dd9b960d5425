"""Finds the C and C++ compilers that made a build, for tests that build programs against it."""

import re


def find_compiler(build_dir, language):
    description = max(build_dir.glob(f"CMakeFiles/*/CMake{language}Compiler.cmake"))
    return re.search(rf'CMAKE_{language}_COMPILER "(.*)"', description.read_text())[1]
