"""The folder 0.1 holds what that version wrote, and programs written for it. None may change.

A later release adds a folder of its own.
"""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD_DIR = Path(os.environ.get("TILEFUSE_BUILD_DIR", ROOT / "build")).resolve()
RELEASED = Path(__file__).resolve().with_name("0.1")


def run(*command, cwd=None, **env):
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""} | env,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def tilefuse(*words, **env):
    return run(BUILD_DIR / "bin/tilefuse", *words, **env)
