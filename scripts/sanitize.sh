# The commands of ./dev that use the sanitized build. Sourced by it.
# shellcheck shell=bash

# Makes `build` and the tests use build-sanitize/.
use_sanitizers() {
  preset=sanitize
  build_dir+=-sanitize
  export TILEFUSE_BUILD_DIR=$build_dir
  # LLVM's archives are not instrumented, so the checks that need every caller's help are off.
  # Tests expect status 1 of bad input, so a report gets another.
  export ASAN_OPTIONS=allow_user_poisoning=0:detect_container_overflow=0:allocator_may_return_null=1:exitcode=99
  export UBSAN_OPTIONS=print_stacktrace=1:exitcode=99
}

# Python loads our libraries, which need the sanitizers' runtime to come first.
run_sanitized_pytest() {
  local runtime options=$build_dir/asan-options
  runtime=$(sed -n 's/^TILEFUSE_ASAN_RUNTIME:FILEPATH=//p' "$build_dir/CMakeCache.txt")
  # Python and the other programs that inherit the runtime leak. %b is a program's name.
  mkdir -p "$options"
  echo detect_leaks=1 | tee "$options/tilefuse" >"$options/tilefuse-opt"
  LD_PRELOAD=$runtime ASAN_OPTIONS="$ASAN_OPTIONS:detect_leaks=0:include_if_exists='$options/%b'" \
    python -m pytest --numprocesses "$((jobs > 1 ? jobs : 0))" "$@"
}

run_sanitized_tests() {
  use_sanitizers
  build
  need_test_tools
  need_python_packages
  need_package "$VIRTUAL_ENV/bin/python"
  # Reports go to files, so one counts even if a test expects its process to fail.
  local reports status=0
  reports=$(mktemp -d "$build_dir/reports.XXXXXX")
  ASAN_OPTIONS+=":log_path='$reports/report'"
  UBSAN_OPTIONS+=":log_path='$reports/report'"
  if (($# == 0)); then
    ctest --test-dir "$build_dir" --parallel "$jobs" --output-on-failure --no-tests=error || status=1
    set -- "$root/test"
  fi
  run_sanitized_pytest "$@" || status=1
  if grep -rlE 'ERROR: |runtime error: ' "$reports" >&2; then
    die "the sanitizers wrote the reports above"
  fi
  rm -r "$reports"
  return $status
}

fuzz_parsers() {
  use_sanitizers
  build fuzz-parsers
  need_python_packages
  python "$root/test/fuzz/parsers/fuzz_parsers.py" "$@"
}
