"""Follows a page as a reader would: block after block, in one folder.

docs/building.md says what becomes of each kind of block.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from commands_not_run import NOT_RUN
from compilers import find_compiler
from manual import BUILD_DIR, ROOT
from sample_files import write_sample_files

CONTEXTS = Path(__file__).with_name("contexts")
SUFFIXES = {"c": ".c", "cpp": ".cpp", "python": ".py"}
FILE_NAME = re.compile(r"(?://|#) ([\w/-]+\.\w+)(?::.*)?\n")
COMMAND = re.compile(r"^(\w+=\S+ )*(\$|\./dev|tilefuse|tilefuse-opt|cmake|ctest|pip) ", re.M)


def needs_pytorch(block):
    return block.language == "python" and re.search(r"\btorch\b", block.text) is not None


def find_exemption(command):
    bare = re.sub(r"^(\w+=\S+ )*", "", command)
    return next((pattern for pattern in NOT_RUN if re.match(pattern, bare)), None)


def split_commands(script):
    """A line that ends in a pipe or a backslash goes on in the next."""
    return re.split(r"(?<![|\\])\n", script)


def matches(shown, output):
    """A line of `...` stands for any lines, and `...` within a line for any text."""
    lines = [" ".join(line.split()) for line in output.splitlines() if line.strip()]
    reached = {0}
    for line in filter(None, map(str.strip, shown.splitlines())):
        if line == "...":
            reached = set(range(min(reached, default=len(lines) + 1), len(lines) + 1))
        else:
            pattern = ".*".join(map(re.escape, " ".join(line.split()).split("...")))
            reached = {n + 1 for n in reached - {len(lines)} if re.fullmatch(pattern, lines[n])}
    return len(lines) in reached


class Reader:
    def __init__(self, page, folder):
        self.page, self.folder = page, folder
        # The blocks that are saved, by file name, until something runs them.
        self.unused = {}
        write_sample_files(folder)
        shutil.copytree(ROOT / "examples", folder / "examples")
        (folder / "build").symlink_to(BUILD_DIR)

        tools = folder / ".tools"
        tools.mkdir()
        programs = {"python": sys.executable}
        programs |= {"cc": find_compiler(BUILD_DIR, "C"), "c++": find_compiler(BUILD_DIR, "CXX")}
        for name, program in programs.items():
            (tools / name).write_text(f'#!/bin/sh\nexec {shlex.quote(program)} "$@"\n')
            (tools / name).chmod(0o755)
        self.environment = os.environ | {
            "PATH": f"{tools}:{BUILD_DIR}/bin:{os.environ['PATH']}",
            "CXX": programs["c++"],
            "CMAKE_GENERATOR": "Ninja",
            "HOME": str(folder),
            "TILEFUSE_TUNING": str(folder / "tuning.jsonl"),
            "CUDA_VISIBLE_DEVICES": "",
        }

    def follow(self, blocks):
        for block in blocks:
            self.read(block)
        for suffix in SUFFIXES.values():
            self.run_context(CONTEXTS / f"{self.page.stem}{suffix}")
        for name, block in list(self.unused.items()):
            if block.language == "python":
                self.run(f"python {name}", block.place)
        places = [block.place for block in self.unused.values()]
        assert not places, f"no command or context uses the blocks at {places}"

    def read(self, block):
        if block.language == "sh":
            commands = [each for each in split_commands(block.text) if not find_exemption(each)]
            self.run("\n".join(commands), block.place)
        elif block.language == "console":
            self.replay(block)
        elif block.language == "mlir":
            self.run(f"tilefuse run {self.save(block, '.mlir')} --check", block.place)
        elif block.language in (*SUFFIXES, "cmake"):
            self.save(block, SUFFIXES.get(block.language, ".cmake"))
        else:
            assert block.language in ("", "text"), f"{block.place}: no test knows this language"
            assert not COMMAND.search(block.text), f"{block.place}: mark commands as sh or console"

    def save(self, block, suffix):
        """A comment on the first line may name the file. Otherwise the block's heading does."""
        named = FILE_NAME.match(block.text)
        name = named[1] if named else block.anchor + suffix
        assert name not in self.unused, f"{block.place}: an earlier block is also {name}"
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(block.text)
        self.unused[name] = block
        return name

    def mark_used(self, text):
        """To name a folder uses all that is in it."""
        words = set(re.findall(r"[\w.-]+", text))
        self.unused = {n: b for n, b in self.unused.items() if Path(n).parts[0] not in words}

    def run(self, script, place):
        self.mark_used(script)
        done = subprocess.run(
            ["bash", "-euo", "pipefail", "-c", script],
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, f"{place}: this failed:\n{script}\n{done.stdout}"
        return done.stdout

    def replay(self, block):
        before, *steps = re.split(r"(?m)^\$ ", block.text)
        assert steps and not before, f"{block.place}: a console block starts with `$ `"
        for step in steps:
            command, *shown = split_commands(step)
            # The linker warns about the sanitizers' runtime.
            output = re.sub(r".*libclang_rt\.asan.*\n", "", self.run(command, block.place))
            message = f"{block.place}: `{command}` now prints:\n{output[:20000]}"
            assert matches("\n".join(shown), output), message

    def run_context(self, context):
        """A context is a program that includes the page's fragments, and checks their results."""
        pending = set(self.unused)
        if not context.exists():
            return
        self.mark_used(context.read_text())
        if pending == set(self.unused):
            return
        if context.suffix == ".py":
            self.run(shlex.join(["python", str(context)]), context.name)
            return
        command = ["cc", "-std=c99"] if context.suffix == ".c" else ["c++", "-std=c++17"]
        command += ["-Wall", "-Werror", "-Wno-misleading-indentation"]
        command += ["-I.", f"-I{ROOT}/runtime/include", f"-I{ROOT}/jit/include"]
        command += [str(context), "-Lbuild/lib", "-ltilefuse-jit", "-ltilefuse"]
        self.run(f"{shlex.join(command)} -Wl,-rpath,build/lib && ./a.out", context.name)
