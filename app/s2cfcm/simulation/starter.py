"""Starting the process that forks a simulation's sites. This module imports no library, so it can go first."""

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
_ready: list[subprocess.Popen[bytes]] = []


def parent_of_sites() -> subprocess.Popen[bytes]:
    """A process that waits for its orders."""
    if _ready:
        return _ready.pop()
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "s2cfcm_site.simulated"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
        env=os.environ | _ENVIRONMENT,
        start_new_session=True,  # Ctrl-C goes to the coordinator alone, which ends the sites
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
