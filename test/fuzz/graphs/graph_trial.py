"""Compiles a program, runs it on the simulator and the reference, and judges both."""

import os
import re
import shlex
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from allowed_gradients import allowed_gradients, incoming_gradient
from allowed_values import Oracle
from element_types import FLOATS, file_dtype

BUILD_DIR = Path(os.environ.get("TILEFUSE_BUILD_DIR", Path(__file__).parents[3] / "build"))
# A flag may ask for the impossible. The words are those of its refusal.
REFUSALS = {
    "--schedule": "the forced schedule cannot be built|the smallest schedule needs",
    "--memory-budget": "the workspace cannot fit in|and the budget is",
}


class Failure(Exception):
    """`kind` stays the same while a failing program shrinks."""

    def __init__(self, kind, detail):
        super().__init__(f"{kind}\n{detail}")
        self.kind, self.detail = kind, detail


@dataclass
class Outcome:
    # Without the flags that were refused.
    program: object
    elements: int = 0
    # Those whose interval is narrow enough to show a wrong value.
    telling_elements: int = 0


def summary_of(message):
    """The first line, without what depends on the graph."""
    line = message.strip().partition("\n")[0].rpartition("error: ")[2]
    return re.sub(r"\S*\d\S*|'[^']*'", "#", line)[:100]


def run_command(stage, words, folder, settings=None):
    words, settings = [str(word) for word in words], settings or {}
    with (folder / "commands.sh").open("a") as script:
        print(
            *(f"{name}={value}" for name, value in settings.items()), shlex.join(words), file=script
        )
    environment = os.environ | {"TILEFUSE_CACHE": "off", "TILEFUSE_TUNING": "off"} | settings
    try:
        done = subprocess.run(
            words, cwd=folder, env=environment, capture_output=True, text=True, timeout=300
        )
    except subprocess.TimeoutExpired:
        raise Failure(f"{stage} hangs", shlex.join(words)) from None
    if done.returncode:
        reason = summary_of(done.stderr) if done.returncode > 0 else f"signal {-done.returncode}"
        raise Failure(f"{stage} fails: {reason}", done.stderr)
    return done.stdout + done.stderr


def run_tilefuse(stage, folder, *words, settings=None):
    return run_command(stage, [BUILD_DIR / "bin/tilefuse", *words, "--quiet"], folder, settings)


def compile_program(program, folder):
    """Gives the program that compiled."""
    try:
        run_tilefuse(
            "compile", folder, "compile", "model.mlir", "-o", "model.tfx", *program.command_flags()
        )
    except Failure as failure:
        for flag, words in REFUSALS.items():
            if flag in program.flags and re.search(words, failure.detail):
                flags = dict(program.flags)
                # The rest of a schedule may still be possible.
                if rest := str(flags.pop(flag)).rpartition(",")[0]:
                    flags[flag] = rest
                return compile_program(replace(program, flags=flags), folder)
        raise
    return program


def assemble(program, folder):
    words = ["compile", "model.mlir", "--emit", "ptx", "-o", "model.ptx", *program.command_flags()]
    run_tilefuse("compile", folder, *words)
    words = [os.environ["PTXAS"], "-O1", "-arch", program.target, "model.ptx", "-o", os.devnull]
    run_command("ptxas", words, folder)


def write_inputs(program, run, folder):
    folder.mkdir(exist_ok=True)
    for index, x in enumerate(program.inputs):
        np.save(folder / f"x{index}.npy", x["data"][run].astype(file_dtype(x.type), order="C"))
    for index, y in enumerate(program.outputs):
        if "--grad" in program.flags and y.type in FLOATS:
            gradient = incoming_gradient(index, y, program.runs[run])
            np.save(folder / f"grad_y{index}.npy", gradient.astype(file_dtype(y.type)))


def allowed_outputs(program, oracle):
    """From each output's name to its type and its intervals."""
    outputs = {f"y{i}": (y.type, oracle.allowed(y)) for i, y in enumerate(program.outputs)}
    if "--grad" in program.flags:
        for x, allowed in allowed_gradients(program, oracle).items():
            outputs[f"grad_x{program.inputs.index(x)}"] = x.type, allowed
    return outputs


def judge(device, outputs, folder):
    for name, (type, allowed) in outputs.items():
        got = np.load(folder / f"{name}.npy")
        if (got.dtype, got.shape) != (file_dtype(type), allowed[0].shape):
            raise Failure(f"{device} gives a wrong shape", f"{name} is {got.dtype}{got.shape}")
        if len(wrong := np.argwhere(~allowed.admits(got))):
            first = tuple(wrong[0].tolist())
            raise Failure(
                f"{device} gives a wrong result",
                f"{folder.name}/{name}{list(first)} is {got[first]}, not {allowed.describe(first)};"
                f" {len(wrong)} of {got.size} elements are wrong",
            )


def judge_extremes(device, program, oracle, folder):
    """No interval says which element equals a maximum, but one must."""
    for index, y in enumerate(program.outputs):
        if y.op != "compare" or y["predicate"] not in ("eq", "ge", "le"):
            continue
        x, other = y.operands
        extreme = other.operands[0] if other.op == "broadcast" else other
        combiners = {"eq": ("max", "min"), "ge": ("max",), "le": ("min",)}[y["predicate"]]
        if extreme.op == "reduce" and extreme.operands == (x,) and extreme["combiner"] in combiners:
            hits, allowed = np.load(folder / f"y{index}.npy"), oracle.allowed(x)
            excused = hits | getattr(allowed, "nan", False)
            if hits.size and len(rows := np.argwhere(~excused.any(extreme["axes"]))):
                raise Failure(
                    f"{device} loses an extreme", f"y{index} has none in {len(rows)} rows"
                )


def run_trial(program, folder, first_oracle=None, assembles=False):
    """Raises a Failure, and leaves in `folder` what repeats it."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "commands.sh").unlink(missing_ok=True)
    (folder / "model.mlir").write_text(program.text())
    outcome = Outcome(compile_program(program, folder))
    if assembles:
        assemble(outcome.program, folder)
    precision = program.flags.get("--precision", "f32")
    for run, symbols in enumerate(program.runs):
        is_known = first_oracle and run == 0 and precision == "f32"
        oracle = first_oracle if is_known else Oracle(symbols, run, precision)
        outputs = allowed_outputs(program, oracle)
        write_inputs(program, run, folder / f"inputs{run}")
        for device, model in (("reference", "model.mlir"), ("sim", "model.tfx")):
            words = ["--device", device, "--inputs", f"inputs{run}", "--outputs", f"{device}{run}"]
            words += ["--grad"] * (device == "reference" and "--grad" in program.flags)
            run_tilefuse(device, folder, "run", model, *words, settings=program.settings)
            judge(device, outputs, folder / f"{device}{run}")
            judge_extremes(device, program, oracle, folder / f"{device}{run}")
        with np.errstate(invalid="ignore"):
            for _, allowed in outputs.values():
                outcome.elements += allowed[0].size
                outcome.telling_elements += int(allowed.is_telling().sum())
    return outcome
