"""Programs whose PTX can be swapped for a mutant: Triton's witnesses, and our artifacts."""

import os
import pickle
import re
import signal
import struct
import subprocess
from dataclasses import dataclass

from cuda_driver import BUILD_DIR, INVALID_PTX, Driver, DriverError
from numerics_case import write_graph

TIME_LIMIT_SECONDS = 300
# On so small a GPU, a persistent block takes several tiles.
SETTINGS = {"TILEFUSE_SIM_CHECKS": "on", "TILEFUSE_SIM_MULTIPROCESSORS": "2"}


@dataclass
class Outcome:
    # The simulator's report, if it made one.
    finding: str | None = None
    # The bytes of every result.
    results: bytes = b""


def _in_child(function):
    """Returns `function()`, computed in a fork, which alone is poisoned by a fault."""
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            signal.alarm(TIME_LIMIT_SECONDS)
            with open(writer, "wb") as pipe:
                try:
                    pickle.dump(function(), pipe)
                except Exception as error:
                    pickle.dump(error, pipe)
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader, "rb") as pipe:
        answer = pipe.read()
    assert os.waitpid(child, 0)[1] == 0, "the simulator crashed or hung"
    if isinstance(result := pickle.loads(answer), Exception):
        raise result
    return result


class _SwappingDriver(Driver):
    """Loads `ptx` in place of whatever it is given, and keeps what is downloaded."""

    def __init__(self, ptx):
        super().__init__("sm_90")
        self.ptx, self.downloads = ptx, b""

    def load(self, ptx):
        self.ptx = self.ptx or ptx
        return super().load(self.ptx)

    def download(self, *arguments):
        array = super().download(*arguments)
        self.downloads += array.tobytes()
        return array


class WitnessSubject:
    """A witness's test, as a function of the GPU. Use it where the driver has not been used."""

    def __init__(self, test):
        self.test = test

        def original_ptx():
            with _SwappingDriver(None) as gpu:
                test(gpu)
                return gpu.ptx

        self.ptx = _in_child(original_ptx)

    def run(self, ptx, seed):
        def attempt():
            os.environ.update(SETTINGS, TILEFUSE_SIM_SEED=str(seed))
            with _SwappingDriver(ptx) as gpu:
                try:
                    self.test(gpu)
                except DriverError as error:
                    assert error.status != INVALID_PTX, error.message
                    return Outcome(finding=error.message)
                except AssertionError:
                    pass  # Wrong results show in the downloads.
                return Outcome(results=gpu.downloads)

        return _in_child(attempt)


def _checksum(data):
    """As the artifact format defines it."""
    total, mask = len(data), 2**64 - 1
    for (word,) in struct.iter_unpack("<Q", data + bytes(-len(data) % 8)):
        total = (total ^ word) * 0x9E3779B97F4A7C15 & mask
        total = (total << 29 | total >> 35) & mask
    return total


class ArtifactSubject:
    """One of our graphs, run by the tilefuse command."""

    HEADER_BYTES, PLAN_SIZE_AT, PLAN_CHECKSUM_AT = 64, 16, 24

    def __init__(self, case, folder):
        self.folder = folder
        model, self.input_folders = write_graph(case.build(), folder)
        self.artifact = case.compile(model, folder / "model.tfx").read_bytes()
        (self.place,) = re.finditer(rb"\.version \d[^\0]*", self.artifact)
        # Without its indentation, the text has room to grow.
        self.ptx = re.sub(r"(?m)^\t+", "", self.place[0].decode())

    def _write_artifact(self, ptx):
        patched, room = bytearray(self.artifact), len(self.place[0])
        assert len(ptx) <= room
        patched[self.place.start() : self.place.end()] = ptx.encode().ljust(room)
        (size,) = struct.unpack_from("<Q", patched, self.PLAN_SIZE_AT)
        checksum = _checksum(patched[self.HEADER_BYTES :][:size])
        struct.pack_into("<Q", patched, self.PLAN_CHECKSUM_AT, checksum)
        path = self.folder / "mutant.tfx"
        path.write_bytes(patched)
        return path

    def run(self, ptx, seed):
        artifact, outputs, results = self._write_artifact(ptx), self.folder / "outputs", b""
        environment = os.environ | {"TILEFUSE_SIM_SEED": str(seed), **SETTINGS}
        for inputs in self.input_folders:
            command = [BUILD_DIR / "bin" / "tilefuse", "run", artifact, "--device", "sim"]
            command += ["--inputs", inputs, "--outputs", outputs]
            done = subprocess.run(
                command,
                env=environment,
                capture_output=True,
                text=True,
                timeout=TIME_LIMIT_SECONDS,
                check=False,
            )
            if done.returncode != 0:
                assert re.search(r"PTX line \d+, block", done.stderr), done.stderr
                return Outcome(finding=done.stderr)
            results += b"".join(path.read_bytes() for path in sorted(outputs.iterdir()))
        return Outcome(results=results)
