"""A save that meets a full disk or an interrupt leaves the earlier file, and no other."""

import signal
import subprocess
import sys

import pytest
import tilefuse
from package_support import SUBTRACT
from write_faults import disk_is_full, signal_on_write

SAVE = "import tilefuse; tilefuse.load('model.tfx', device='sim').save('out/model.tfx')"


@pytest.fixture
def out(tmp_path):
    tilefuse.compile(SUBTRACT, device="sim").save(tmp_path / "model.tfx")
    (tmp_path / "out").mkdir()
    (tmp_path / "out/model.tfx").write_text("earlier")
    return tmp_path / "out"


def fail_to_save(out, **options):
    command = [sys.executable, "-B", "-c", SAVE]
    done = subprocess.run(command, cwd=out.parent, capture_output=True, text=True, **options)
    assert {path.name: path.read_bytes() for path in out.iterdir()} == {"model.tfx": b"earlier"}
    return done


def test_a_full_disk(out):
    message = fail_to_save(out, **disk_is_full()).stderr
    assert "FileError: cannot write out/model.tfx: File too large" in message


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt(out, number):
    with signal_on_write(out, number) as options:
        assert fail_to_save(out, **options).returncode == -number
