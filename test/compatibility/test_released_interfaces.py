"""Programs and scripts that were written for version 0.1 still build and run."""

import inspect
import os
import re
import runpy
import shutil

import numpy as np
import pytest
import tilefuse
from compilers import find_compiler
from released import BUILD_DIR, RELEASED, ROOT, run

TODAYS_HEADERS = [ROOT / part / "include" for part in ("runtime", "jit", "sim")]
RELEASED_HEADERS = [RELEASED / "include"]
COMMANDS = (RELEASED / "commands.txt").read_text().splitlines()[1:]
STUBS = {
    name: stub
    for name, stub in runpy.run_path(RELEASED / "python_api.py").items()
    if not name.startswith("_")
}


def build_and_run(source, headers, folder):
    language, standard = ("C", "c99") if source.suffix == ".c" else ("CXX", "c++17")
    libraries = [BUILD_DIR / f"lib/libtilefuse{part}.so" for part in ("-jit", "", "-sim")]
    run(
        *(find_compiler(BUILD_DIR, language), f"-std={standard}", "-Wall", "-Werror", source),
        *(f"-I{path}" for path in headers),
        *(*libraries, f"-Wl,-rpath,{BUILD_DIR}/lib", "-o", folder / "program"),
    )
    return run(folder / "program", cwd=RELEASED)


@pytest.mark.parametrize(
    ("source", "headers"),
    [
        ("program.c", TODAYS_HEADERS),
        ("program.c", RELEASED_HEADERS),
        ("program.cpp", TODAYS_HEADERS),
    ],
    ids=["c", "c-as-it-was-built", "cpp"],
)
def test_program(source, headers, tmp_path):
    assert build_and_run(RELEASED / source, headers, tmp_path) == "all is right\n"


def write_abi_probe():
    """A program that prints the released layouts and values, as its headers have them.

    It repeats each prototype, which fails if a type has changed, and links to each function.
    """
    files = sorted((RELEASED / "include").rglob("*.h"))
    text = re.sub(r"(?m)^(#|//).*", "", "".join(file.read_text() for file in files))
    facts = [(name, f"(size_t){name}") for name in re.findall(r"(TILEFUSE_\w+) = \d", text)]
    for struct, body in re.findall(r"typedef struct (\w+) \{(.*?)\}", text, re.S):
        # The caller makes arrays of these, so they cannot grow.
        if struct in ("tilefuse_tensor", "tilefuse_fixed_dim", "tilefuse_sim_line_counters"):
            facts.append((struct, f"sizeof({struct})"))
        for declaration in body.split(";")[:-1]:
            field = re.search(r"(\w+)(\)\(.*|\[\d+\])?$", declaration, re.S)[1]
            facts.append((f"{struct}.{field} at", f"offsetof({struct}, {field})"))
            facts.append((f"{struct}.{field} takes", f"sizeof((({struct} *)0)->{field})"))
    prototypes = re.findall(r"(?m)^((?:TILEFUSE_API|int|const) [^;{(]*?(\w+)\([^;]*;)", text)
    return "\n".join(
        [
            *(f"#include <{file.relative_to(RELEASED / 'include')}>" for file in files),
            "#include <stdio.h>",
            *(f"{prototype}\nvoid *to_{name} = (void *){name};" for prototype, name in prototypes),
            "int main(void) {",
            *(f'printf("{label} %zu\\n", {value});' for label, value in facts),
            "}\n",
        ]
    )


def test_layouts_values_and_symbols(tmp_path):
    probe = tmp_path / "probe.c"
    probe.write_text(write_abi_probe())
    then = build_and_run(probe, RELEASED_HEADERS, tmp_path).splitlines()
    assert {"tilefuse_call.workspace at 64", "TILEFUSE_COMPILE_ERROR 10"} <= set(then)
    assert probe.read_text().count("void *to_") == 51
    assert build_and_run(probe, TODAYS_HEADERS, tmp_path).splitlines() == then


@pytest.mark.parametrize("name", ["libtilefuse.so.0", "libtilefuse-jit.so.0"])
def test_library_keeps_its_name(name):
    assert f"soname: [{name}]" in run("readelf", "-d", BUILD_DIR / "lib" / name)


@pytest.mark.parametrize("command", COMMANDS, ids=range(2, len(COMMANDS) + 2))
def test_command(command, tmp_path):
    folder = shutil.copytree(RELEASED, tmp_path / "released")
    (folder / "in").mkdir()
    np.save(folder / "in/x.npy", np.ones((3, 32), np.float16))
    path = f"{BUILD_DIR}/bin:{os.environ['PATH']}"
    run("sh", "-uc", command, cwd=folder, PATH=path, TILEFUSE_TUNING="new.jsonl")


def assert_takes_calls_of(stub, function):
    old, new = (inspect.signature(each).parameters for each in (stub, function))
    for position, (name, parameter) in enumerate(old.items()):
        assert new[name].kind == parameter.kind, name
        assert parameter.default is parameter.empty or new[name].default == parameter.default, name
        assert parameter.kind >= parameter.VAR_POSITIONAL or list(new)[position] == name, name
    for name in new.keys() - old.keys():
        assert new[name].default is not new[name].empty, name


@pytest.mark.parametrize("name", STUBS)
def test_python_api(name):
    stub, actual = STUBS[name], getattr(tilefuse, name)
    assert name in tilefuse.__all__
    if not inspect.isclass(stub):
        assert_takes_calls_of(stub, actual)
        return
    for base in stub.__bases__:
        assert issubclass(actual, getattr(tilefuse, base.__name__, base))
    for member, value in vars(stub).items():
        if inspect.isfunction(value):
            assert_takes_calls_of(value, getattr(actual, member))
        elif not member.startswith("_"):
            assert hasattr(actual, member), member
