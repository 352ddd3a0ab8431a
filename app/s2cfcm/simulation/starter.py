"""Starting the process that starts a simulation's sites. This module imports no library, so it can go first."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    # Polars' allocator returns memory on a thread that a forked site lacks, so it must do so at once.
    "_RJEM_MALLOC_CONF": "dirty_decay_ms:0,muzzy_decay_ms:0",
}
# Ctrl-C reaches every process of a terminal. It is for the coordinator, which then ends the sites.
_PROGRAM = """
import signal
signal.signal(signal.SIGINT, signal.SIG_IGN)
from s2cfcm_site.simulated import main
main()
"""
_ready: list[subprocess.Popen[bytes]] = []


def parent_of_sites() -> subprocess.Popen[bytes]:
    """Return a process that waits to read a simulation from its standard input."""
    if _ready:
        return _ready.pop()
    return subprocess.Popen(
        [sys.executable, "-P", "-c", _PROGRAM],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
        env=os.environ | _ENVIRONMENT,
    )


@contextmanager
def head_start(wanted: bool = True) -> Iterator[None]:
    """Let that process load its libraries while this one loads its own."""
    if wanted:
        _ready.append(parent_of_sites())
    try:
        yield
    finally:
        while _ready:
            with _ready.pop() as unused:
                unused.kill()
