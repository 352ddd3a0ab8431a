"""Compiled kernels on disk: never stale, and compiled once however many processes start together.

numba's own cache watches only a kernel's file, and so misses a change to the vectors or constants that it is built
from. Here each state of this package's sources has a folder of its own.
"""

import hashlib
import logging
import os
import pickle
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
from filelock import FileLock
from numba.core import event

from s2cfcm_common.logs import log, logger

_VERSION_DIGITS = 16
_MAX_UNUSED_SECONDS = 30 * 24 * 3600
_MAX_WAITING_SECONDS = 120  # for a process that holds a lock, and may have been suspended
_SECONDS_BETWEEN_NOTICES = 5

# numba compiles on one thread at a time. If another thread could hold a kernel's file lock while it waited for its
# turn, and the compiling thread needed that kernel, both would wait for ever.
_compiling = threading.RLock()


def cache_on_disk(kernel: Any) -> None:
    """Have a numba function store its machine code, and wait for any other process that is compiling it."""
    folder = _folder()
    if folder is None:
        return
    users_own = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(folder)
    try:
        kernel.enable_caching()
    finally:
        numba.config.CACHE_DIR = users_own
    load_or_compile = kernel.compile
    name = _name(kernel)

    def load_or_compile_in_turn(signature: Any) -> Any:
        with _compiling:
            with suppress(OSError), _locked(folder / f"{name}.lock"):  # no full disk or long wait may stop the work
                try:
                    return load_or_compile(signature)
                except (EOFError, pickle.UnpicklingError):  # cut short, as by a power cut
                    for damaged in folder.glob(f"*/{name}-*"):
                        damaged.unlink()
            return load_or_compile(signature)

    kernel.compile = load_or_compile_in_turn


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    with FileLock(path, timeout=_MAX_WAITING_SECONDS):
        try:
            yield
        finally:
            # Where the system has no locks, as on some network drives, filelock takes the file itself for one.
            with suppress(OSError):
                path.unlink()


@cache
def _folder() -> Path | None:
    """Return this version's folder in the first place that the user can write to, or None if there is none."""
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    version = hashlib.sha256(sources + numba.__version__.encode()).hexdigest()[:_VERSION_DIGITS]
    for place in (_users_cache, _temporary_cache):
        with suppress(OSError, RuntimeError):  # the second is for a user with no home
            folder = place() / version
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            os.utime(folder)
            _remove_unused_versions(folder.parent)
            return folder
    return None


def _users_cache() -> Path:
    if numba.config.CACHE_DIR:
        return Path(numba.config.CACHE_DIR, "s2cfcm").absolute()
    folder = platformdirs.user_cache_path("s2cfcm", appauthor=False)
    if not folder.is_absolute():  # `~` was not expanded, and would become a folder in the working directory
        raise RuntimeError("this user has no home")
    return folder


def _temporary_cache() -> Path:
    with tempfile.TemporaryFile() as own_file:
        user = os.fstat(own_file.fileno()).st_uid
    folder = Path(tempfile.gettempdir(), f"s2cfcm-kernels-{user}")
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != user or status.st_mode & 0o077:  # what is loaded from here is run
        raise PermissionError(f"{folder} is not this user's alone")
    return folder


def _remove_unused_versions(place: Path) -> None:
    for version in place.glob("[0-9a-f]" * _VERSION_DIGITS):
        with suppress(OSError):  # another process may be removing it too
            if time.time() - version.stat().st_mtime > _MAX_UNUSED_SECONDS:
                shutil.rmtree(version)


def _name(kernel: Any) -> str:
    return f"{kernel.__module__.rpartition('.')[2]}.{kernel.__name__}"


class _CompilationNotices(event.Listener):  # type: ignore[misc]
    """Says what is being compiled, every few seconds among all the processes that share a cache."""

    def on_start(self, compilation: Any) -> None:
        kernel = compilation.data["dispatcher"]
        is_named = kernel.__name__.isidentifier()
        if not (is_named and str(kernel.__module__).startswith(str(__package__)) and self._is_due()):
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


event.register("numba:compile", _CompilationNotices())
