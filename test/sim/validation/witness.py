"""A witness is a kernel from another compiler, which reads the PTX manual independently.

Its PTX is cached under the build folder, keyed by everything that shapes it.
"""

import fcntl
import hashlib
import json
import re
from dataclasses import dataclass

from cuda_driver import BUILD_DIR

CACHE = BUILD_DIR / "test-cache"


@dataclass
class Witness:
    name: str
    ptx: str
    threads: int
    shared: int

    def uses(self, opcode_pattern):
        """Whether some instruction starts with this regular expression."""
        return re.search(rf"^[\s{{]*(@\S+\s+)?{opcode_pattern}", self.ptx, re.MULTILINE) is not None

    def load(self, gpu):
        function = gpu.function(self.ptx, self.name)
        gpu.allow_shared(function, self.shared)
        return function

    def launch_options(self, grid):
        return {"grid": grid, "block": self.threads, "shared": self.shared}

    def run(self, gpu, arguments, grid=1, **options):
        gpu.run(self.load(gpu), arguments, **self.launch_options(grid), **options)


def cached(label, key, sources, make):
    """What `make()` returns, which must suit JSON. Only one process at a time makes it."""
    digest = hashlib.sha256(repr(key).encode())
    for source in sources:
        digest.update(source.read_bytes())
    path = CACHE / f"{label}-{digest.hexdigest()[:24]}.json"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with path.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not path.exists():
                partial = path.with_suffix(".partial")
                partial.write_text(json.dumps(make()))
                partial.replace(path)
    return json.loads(path.read_text())
