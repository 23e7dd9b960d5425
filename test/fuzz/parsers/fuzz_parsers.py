"""Runs libFuzzer on one parser, or on each. `./dev fuzz-parsers` comes here."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

from parser_seeds import ROOT, SEEDS, list_words

FOLDER = Path(os.environ.get("TILEFUSE_BUILD_DIR", ROOT / "build")).resolve() / "test/fuzz/parsers"
USAGE = f"usage: ./dev fuzz-parsers [{'|'.join(SEEDS)}] [SECONDS]"


def prepare(name):
    """Returns the target's folder. Its corpus grows from one run to the next."""
    folder = FOLDER / name
    if not (folder / "words").exists():
        (folder / "corpus").mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(SEEDS[name]()):
            (folder / f"corpus/seed-{number}").write_bytes(seed)
        (folder / "words").write_text("".join(f'"{word}"\n' for word in list_words(name)))
    return folder


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def fuzz(name, seconds):
    """Counts CPU time, so that a run means the same on a busy machine."""
    folder = prepare(name)
    flags = ["-dict=words", "-timeout=30", "-rss_limit_mb=2048", "-print_final_stats=1"]
    flags += [] if name == "artifact" else ["-max_len=4096"]
    command = [FOLDER / f"fuzz-{name}", *flags, "corpus"]
    with open(folder / "log", "w") as log:
        process = subprocess.Popen(command, cwd=folder, stderr=log)
        while process.poll() is None and cpu_seconds(process) < seconds:
            time.sleep(0.2)
        # Unlike an interrupt, this lets it finish its input and exit in order.
        process.send_signal(signal.SIGUSR1)
        status = process.wait()
    text = (folder / "log").read_text(errors="replace")
    if status == 0:
        # Only a run that ends by itself is searched for leaks.
        with open(folder / "log", "a") as log:
            status = subprocess.call([*command, "-runs=0"], cwd=folder, stderr=log)
    if status != 0:
        text = (folder / "log").read_text(errors="replace")
        print(f"{text[-6000:]}\n{name}: failed; the input and the log are in {folder}")
        return False
    edges = re.findall(r" cov: (\d+)", text)[-1]
    tally = ["under 1000 inputs", *re.findall(r"accepted \d+ of \d+ inputs", text)][-1]
    print(f"{name}: no fault in {seconds} s of CPU time; {tally}; {edges} edges", flush=True)
    return True


def main(words):
    seconds = int(words.pop()) if words and words[-1].isdigit() else 600
    if any(name not in SEEDS for name in words):
        sys.exit(USAGE)
    passed = [fuzz(name, seconds) for name in words or SEEDS]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
