"""Replacing a file whole, or not at all."""

import os
import secrets
from pathlib import Path


def replace_file(file: Path, contents: bytes | memoryview) -> None:
    """Leave no temporary file behind, even if a signal ends the process while it writes."""
    partial = file.with_name(f".tilefuse-{secrets.token_hex(8)}")
    try:
        try:
            _write_then_name(partial, contents)
        except OSError:
            # Not every file system has files without a name.
            partial.write_bytes(contents)
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)


def _write_then_name(path: Path, contents: bytes | memoryview) -> None:
    with open(os.open(path.parent, os.O_WRONLY | os.O_TMPFILE, 0o666), "wb") as output:
        output.write(contents)
        output.flush()
        # Only with a descriptor does Python follow the link. An absolute path ignores which.
        os.link(f"/proc/self/fd/{output.fileno()}", path, src_dir_fd=output.fileno())
