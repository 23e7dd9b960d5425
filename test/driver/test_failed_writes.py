"""A full disk or an interrupt leaves each earlier output as it was, and no other file."""

import signal
from pathlib import Path

import pytest
from driver_support import fail, snapshot, start, succeed
from study_support import save_product
from write_faults import disk_is_full, signal_on_write

SIGNALS = [signal.SIGINT, signal.SIGTERM]
# Each command, and the files that it replaces.
COMMANDS = {
    "artifact": ("compile -o out/model.tfx --target sm_80", ["model.tfx"]),
    "text": ("compile -o out/model.ptx --emit ptx", ["model.ptx"]),
    "outputs": ("run --outputs out --device reference", ["y.npy"]),
    "stats": ("run --stats out/stats.json", ["stats.json"]),
    "both": ("run --outputs out --stats out/stats.json", ["y.npy", "stats.json"]),
    "html": ("explain --html out/page.html", ["page.html"]),
}
every_command = pytest.mark.parametrize(("command", "names"), COMMANDS.values(), ids=COMMANDS)


def prepare(command, names):
    Path("out").mkdir()
    for name in names:
        Path("out", name).write_text("earlier")
    return [*command.split(), save_product(16, 16, 16), "--quiet"]


@every_command
def test_a_full_disk(command, names):
    message = fail(*prepare(command, names), **disk_is_full())
    assert f"cannot write out/{names[0]}: File too large" in message


@every_command
@pytest.mark.parametrize("number", SIGNALS)
def test_an_interrupt(command, names, number):
    words = prepare(command, names)
    before = snapshot()
    with signal_on_write("out", number) as options:
        assert start(*words, **options).returncode == -number
    assert snapshot() == before


def test_an_interrupt_between_two_renames_waits_for_both():
    words = prepare(*COMMANDS["both"])
    with signal_on_write("out", signal.SIGTERM, on_rename=True) as options:
        assert start(*words, **options).returncode == -signal.SIGTERM
    files = {path.name: path.read_bytes() for path in Path("out").iterdir()}
    assert files.keys() == {"y.npy", "stats.json"} and b"earlier" not in files.values()


def tune(rows):
    return ["tune", save_product(rows, 16, 16), "--tuning=out/records", "--candidates=1", "--quiet"]


def test_tuning_records_on_a_full_disk():
    succeed(*tune(rows=16))
    words, before = tune(rows=32), snapshot()
    done = start(*words, **disk_is_full())
    assert done.returncode == 1 and "cannot write out/records: File too large" in done.stderr
    assert snapshot() == before


@pytest.mark.parametrize("number", SIGNALS)
def test_an_interrupt_waits_until_a_tuning_record_is_stored(number):
    succeed(*tune(rows=16))
    earlier = Path("out/records").read_text()
    with signal_on_write("out", number) as options:
        assert start(*tune(rows=32), **options).returncode == -number
    assert {path.name for path in Path("out").iterdir()} == {"records", "records.lock"}
    text = Path("out/records").read_text()
    assert text.startswith(earlier) and text.count("\n") == earlier.count("\n") + 1


@pytest.mark.parametrize("number", [*SIGNALS, signal.SIGKILL])
def test_an_interrupt_while_the_cache_is_written(number):
    cache = {"TILEFUSE_CACHE": "", "TILEFUSE_CACHE_DIR": "cache"}
    words = ["compile", save_product(16, 16, 16), "-o", "model.tfx", "--target"]
    succeed(*words, "sm_80", env=cache)
    before = snapshot()
    with signal_on_write("cache/compiled", number) as options:
        assert start(*words, "sm_86", env=cache, **options).returncode == -number
    assert snapshot() == before
