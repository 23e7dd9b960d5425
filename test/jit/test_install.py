"""Applications build against an installed prefix, after it has been moved."""

import os
import re
import shlex
import shutil
import subprocess

import pytest
from compilers import find_compiler
from jit_api import BUILD_DIR, ROOT

STRICT = "-Wall -Wextra -Wpedantic -Werror"
RIGHT = "0 of 40 results are wrong"


def run(*command, status=0, **env):
    done = subprocess.run(
        command,
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""} | env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
    )
    assert done.returncode == status, done.stdout
    return done.stdout


def install(folder, *flags):
    run("cmake", "--install", BUILD_DIR, "--prefix", folder / "first", *flags)
    return (folder / "first").rename(folder / "moved prefix")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return install(tmp_path_factory.mktemp("install"))


@pytest.fixture
def example(tmp_path):
    """A copy, with a graph beside it that the checks must reject."""
    folder = shutil.copytree(ROOT / "examples/embed", tmp_path / "embed")
    graph = (folder / "layer.mlir").read_text()
    (folder / "wrong.mlir").write_text(graph.replace("graph.max", "graph.min"))
    return folder


def configure(example, prefix, status=0):
    return run(
        *("cmake", "-G", "Ninja", "-S", example, "-B", example / "build"),
        f"-DCMAKE_PREFIX_PATH={prefix}",
        *(f"-DCMAKE_{name}_COMPILER={find_compiler(BUILD_DIR, name)}" for name in ("C", "CXX")),
        *(f"-DCMAKE_{name}_FLAGS={STRICT}" for name in ("C", "CXX")),
        status=status,
    )


def build_with_pkg_config(source, package, prefix):
    search = {"PKG_CONFIG_LIBDIR": str(prefix / "lib/pkgconfig")}
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", package, **search))
    program = source.with_suffix("")
    language = [find_compiler(BUILD_DIR, "C"), "-std=c99", *STRICT.split()]
    run(*language, source, *flags, f"-Wl,-rpath,{prefix}/lib", "-o", program)
    return program


def test_cmake_project_compiles_a_graph_and_checks_it(prefix, example):
    configure(example, prefix)
    run("cmake", "--build", example / "build")
    program = example / "build/compile-and-run"
    assert f": {RIGHT}" in run(program, example / "layer.mlir")
    assert f": {RIGHT}" not in run(program, example / "wrong.mlir", status=1)
    assert "error: cannot read absent.onnx" in run(program, "absent.onnx", status=1)
    assert str(BUILD_DIR) not in run("ldd", program)


def test_c_program_needs_only_the_small_runtime(prefix, example, tmp_path):
    alone = install(tmp_path, "--component", "runtime")
    assert not list(alone.rglob("*jit*")) and not (alone / "bin").exists()
    program = build_with_pkg_config(example / "run_artifact.c", "tilefuse", alone)
    for name, status in [("layer", 0), ("wrong", 1)]:
        artifact = example / f"{name}.tfx"
        run(prefix / "bin/tilefuse", "compile", example / f"{name}.mlir", "-o", artifact)
        assert run(program, artifact, status=status).startswith(RIGHT) == (status == 0)

    runtime = alone / "lib/libtilefuse.so"
    loaded = re.findall(r"^\s*(\S+) => (.*) \(", run("ldd", program), re.M)
    assert ("libtilefuse.so.0", f"{runtime}.0") in loaded
    names = " ".join(name for name, _ in loaded) + run("nm", "-C", "-j", runtime)
    assert not re.search("llvm|mlir", names, re.I)
    assert "the component 'jit' is not installed" in configure(example, alone, status=1)


@pytest.mark.unsanitized("its checks make the code larger")
def test_the_runtime_is_under_2_mb(prefix):
    assert (prefix / "lib/libtilefuse.so").stat().st_size < 2_000_000


def test_c_program_uses_the_jit_through_pkg_config(prefix, example):
    source = example / "run_artifact.c"
    text = source.read_text().replace("tilefuse/tilefuse.h", "tilefuse/jit.h")
    source.write_text(text.replace("artifact_load_file(path,", "compile_file(path, NULL,"))
    program = build_with_pkg_config(source, "tilefuse-jit", prefix)
    assert run(program, example / "layer.mlir").startswith(RIGHT)


def test_tools_run_and_nothing_points_back(prefix, example):
    assert " ok, " in run(prefix / "bin/tilefuse", "run", example / "layer.mlir", "--check")
    assert "graph.matmul" in run(prefix / "bin/tilefuse-opt", example / "layer.mlir")
    for path in filter(os.path.isfile, prefix.rglob("*")):
        is_binary = ".so" in path.name or path.parent.name == "bin"
        text = run("readelf", "-d", path) if is_binary else path.read_text()
        for place in (BUILD_DIR, ROOT, prefix.with_name("first")):
            assert f"{place}/" not in text, path


@pytest.mark.parametrize("name", ["bin/tilefuse", "lib/libtilefuse.so", "lib/libtilefuse-jit.so"])
def test_no_library_is_sought_in_the_current_folder(name, prefix):
    for root in (BUILD_DIR, prefix):
        (paths,) = re.findall(r"Library r\w*path: \[(.*)\]", run("readelf", "-d", root / name))
        assert all(path.startswith(("$ORIGIN", "/")) for path in paths.split(":")), paths
