"""Options for `subprocess.run` that make a child's writes go wrong."""

import fcntl
import os
import resource
import signal
from contextlib import contextmanager


def disk_is_full(room=16):
    """No file can grow past `room` bytes."""
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))}


@contextmanager
def signal_on_write(folder, number, on_rename=False):
    """The kernel signals the child during its first write in `folder`, so there is no race."""
    descriptor = os.open(folder, os.O_RDONLY)

    def watch():
        # A job in the background starts with it ignored.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, number)
        fcntl.fcntl(descriptor, fcntl.F_NOTIFY, fcntl.DN_RENAME if on_rename else fcntl.DN_MODIFY)

    try:
        yield {"preexec_fn": watch, "pass_fds": [descriptor]}
    finally:
        os.close(descriptor)
