"""Compile many models with two builds, and list those whose artifacts differ.

A refactoring should list none. The models are the numerical tests' cases and the benchmark's
workloads, each for an sm_8x target and for sm_90a. The models and the old build's digests are
kept, so a second run compiles only with the new build.
"""

import argparse
import functools
import hashlib
import importlib
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
SOURCE_FOLDERS = [ROOT / "test/numerics", ROOT / "bench"]
TARGETS = ["sm_80", "sm_90a"]


class CompileError(Exception):
    pass


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()


def remember(path: Path, make: Callable[[], bytes]) -> Path:
    """Write the file unless it is there. An interrupt leaves none, not half of one."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f"{path.name}.{os.urandom(4).hex()}")
        partial.write_bytes(make())
        partial.replace(path)
    return path


@dataclass
class Subject:
    name: str
    target: str
    # Writes the model if need be, which for a case takes longer than compiling it.
    find_model: Callable[[], Path]
    options: Sequence[str] = ()

    def __str__(self) -> str:
        return f"{self.name} {self.target}"


class Build:
    def __init__(self, folder: Path, cache: Path | None = None) -> None:
        self.tool = folder / "bin/tilefuse"
        if not self.tool.is_file():
            sys.exit(f"{folder} is not a build folder: it has no bin/tilefuse")
        self.cache = cache / digest(self.tool.read_bytes()) if cache else None

    def compile(self, model: Path, words: list[str]) -> bytes:
        command = [str(self.tool), "compile", str(model), "--quiet", "-o", "-", *words]
        environment = os.environ | {"TILEFUSE_CACHE": "off", "TILEFUSE_TUNING": "off"}
        done = subprocess.run(command, env=environment, capture_output=True, check=False)
        if done.returncode != 0:
            message = done.stderr.decode(errors="replace").partition("\n")[0]
            raise CompileError(f"{self.tool} exited {done.returncode}: {message}")
        return digest(done.stdout).encode()

    def find_digest(self, subject: Subject, *flags: str) -> bytes:
        model = subject.find_model()
        words = ["--target", subject.target, *subject.options, *flags]
        if not self.cache:
            return self.compile(model, words)
        key = digest(model.read_bytes(), *map(str.encode, words))
        return remember(self.cache / key, lambda: self.compile(model, words)).read_bytes()


def write_case(case: Any, folder: Path) -> Path:
    if found := [*folder.glob(f"{case.name}.mlir"), *folder.glob(f"{case.name}.onnx")]:
        return found[0]
    graph = case.build()
    if graph.text:
        return remember(folder / f"{case.name}.mlir", graph.text.encode)
    return remember(folder / f"{case.name}.onnx", graph.model().SerializeToString)


def list_own_subjects(cache: Path) -> Iterator[Subject]:
    sys.path[:0] = map(str, SOURCE_FOLDERS)
    sources = sorted(path for folder in SOURCE_FOLDERS for path in folder.glob("*.py"))
    folder = cache / digest(*(path.read_bytes() for path in sources))
    for case in importlib.import_module("numerics_catalog").CASES.values():
        find_model = functools.partial(write_case, case, folder / "cases")
        # A case that names its target has a schedule that suits no other.
        for each in [case] if case.target else [case, case.on_hopper()]:
            yield Subject(case.name, each.choose_target(), find_model, each.options())
    workloads = importlib.import_module("workloads")
    for name, graph in workloads.WORKLOADS.items():
        serialize = functools.partial(workloads.serialize_model, graph)
        find_model = functools.partial(remember, folder / f"{name}.onnx", serialize)
        yield from (Subject(name, target, find_model) for target in TARGETS)


def list_given_subjects(models: list[Path]) -> list[Subject]:
    return [Subject(str(model), target, model.resolve) for model in models for target in TARGETS]


def find_difference(subject: Subject, old: Build, new: Build) -> str | None:
    try:
        if old.find_digest(subject) == new.find_digest(subject):
            return None
        if old.find_digest(subject, "--emit", "ptx") != new.find_digest(subject, "--emit", "ptx"):
            return "the PTX differs"
        return "the artifact differs, but not its PTX"
    except (CompileError, OSError) as error:
        return str(error)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev same-kernels", description=__doc__)
    parser.add_argument("old", type=Path, metavar="OLD_BUILD_DIR")
    parser.add_argument("--only", default="", metavar="REGEX", help="of 'NAME TARGET'")
    parser.add_argument("--models", nargs="+", type=Path, metavar="FILE", help="compare these")
    parser.add_argument("--build-dir", type=Path, required=True)
    parser.add_argument("--cache-dir", type=Path, required=True)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()

    old, new = Build(options.old, options.cache_dir / "digests"), Build(options.build_dir)
    if old.tool.samefile(new.tool):
        parser.error("the old build is the new one; copy a build aside before changing it")
    listed = (
        list_given_subjects(options.models)
        if options.models
        else list_own_subjects(options.cache_dir / "models")
    )
    subjects = [subject for subject in listed if re.search(options.only, str(subject))]
    if not subjects:
        parser.error(f"no model matches '{options.only}'")

    same = 0
    with ThreadPoolExecutor(options.jobs) as pool:
        differences = pool.map(lambda subject: find_difference(subject, old, new), subjects)
        for subject, difference in zip(subjects, differences, strict=True):
            if difference:
                print(f"{subject}: {difference}", flush=True)
            else:
                same += 1
    print(f"{same} of {len(subjects)} artifacts are the same")
    return 0 if same == len(subjects) else 1


if __name__ == "__main__":
    sys.exit(main())
