"""Compiled kernels on disk: never stale, and compiled once however many processes start together.

numba's own cache watches only a kernel's file, and so misses a change to the vectors or constants that it is built
from. Here each state of this package's sources has a folder of its own.
"""

import fcntl
import hashlib
import logging
import os
import pickle
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

from s2cfcm_common.logs import log, logger

_SECONDS_BETWEEN_NOTICES = 5


def keep(kernel: Any) -> None:
    """Have a numba function store its machine code, and wait for any other process that is compiling it."""
    if (folder := _folder()) is None:
        return
    users_own = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(folder)
    try:
        kernel.enable_caching()
    finally:
        numba.config.CACHE_DIR = users_own
    load_or_compile, name = kernel.compile, _name(kernel)

    def in_turn(signature: Any) -> Any:
        # numba's lock comes first, as it does when one kernel's compilation calls for another's.
        with global_compiler_lock:
            kernel.targetctx.refresh()  # most of a first call, and safe to do side by side
            with suppress(OSError), _locked(folder / f"{name}.lock"):  # a full disk must not stop the work
                try:
                    return load_or_compile(signature)
                except (EOFError, pickle.UnpicklingError):  # cut short, as by a power cut
                    for damaged in folder.glob(f"*/{name}-*"):
                        damaged.unlink()
            return load_or_compile(signature)

    kernel.compile = in_turn


@cache
def _folder() -> Path | None:
    """The first place that this user can write to."""
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    version = hashlib.sha256(sources + numba.__version__.encode()).hexdigest()[:16]
    for place in (_users_cache, _temporary_cache):
        with suppress(OSError, RuntimeError):  # the second is for a user with no home
            folder = place() / version
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    return None


def _users_cache() -> Path:
    return Path(
        numba.config.CACHE_DIR or os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "s2cfcm"
    ).absolute()


def _temporary_cache() -> Path:
    folder = Path(tempfile.gettempdir(), f"s2cfcm-kernels-{os.geteuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.geteuid() or status.st_mode & 0o077:  # what is loaded from here is run
        raise PermissionError(f"{folder} is not this user's alone")
    return folder


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    with path.open("ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            yield
        finally:
            fcntl.flock(lock, fcntl.LOCK_UN)  # closing is not enough if another thread has forked meanwhile


def _name(kernel: Any) -> str:
    return f"{kernel.__module__.rpartition('.')[2]}.{kernel.__name__}"


class _Notices(event.Listener):  # type: ignore[misc]
    """Says what is being compiled, every few seconds among all the processes that share a cache."""

    def on_start(self, compilation: Any) -> None:
        kernel = compilation.data["dispatcher"]
        if not str(kernel.__module__).startswith(str(__package__)) or not self._is_due():
            return
        if logger.isEnabledFor(logging.INFO):
            log("compiling kernels, on first use only", kernel=_name(kernel))
        elif sys.stderr:
            # A site's process may share a terminal with its parent's spinner.
            clear = "\r\x1b[K" if sys.stderr.isatty() and sys.stderr is sys.__stderr__ else ""
            print(f"{clear}Compiling kernels, on first use only: {_name(kernel)}", file=sys.stderr)

    def on_end(self, compilation: Any) -> None:
        pass

    def _is_due(self) -> bool:
        if folder := _folder():
            with suppress(OSError):
                last = folder / "last-notice"
                if last.exists() and time.time() - last.stat().st_mtime < _SECONDS_BETWEEN_NOTICES:
                    return False
                last.touch()
        return True


event.register("numba:compile", _Notices())
