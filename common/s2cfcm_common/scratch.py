"""Room on disk for the arrays of a table that is larger than memory, and blocks to work on them in.

Scratch files have no name and only their owner can read them, so even a killed process leaves nothing behind.
"""

import math
import mmap
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from s2cfcm_common.errors import RunError

BLOCK = 1 << 17  # objects; a whole number of tiles
_CACHE_LINE = 64
_TEMPORARY_FOLDER_ON_DISK = "/var/tmp"  # where a system has it; /tmp is often memory there


def blocks(objects: int, size: int = BLOCK) -> list[slice]:
    """Return runs of objects that are short enough for NumPy's temporaries not to matter."""
    return [slice(start, min(start + size, objects)) for start in range(0, objects, size)]


def zeros(shape: tuple[int, ...], dtype: DTypeLike, stored: bool = False) -> NDArray[Any]:
    """Return zeros that start on a cache line, so that no vector straddles two. If `stored`, they are on disk."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if stored and size:
        with writing_scratch(), scratch_file() as file:
            file.truncate(size)
            if hasattr(os, "posix_fallocate"):  # else a full disk would be a bus error at some later write
                os.posix_fallocate(file.fileno(), 0, size)
            return np.frombuffer(mmap.mmap(file.fileno(), size), dtype).reshape(shape)
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


def scratch_file() -> IO[bytes]:
    return tempfile.TemporaryFile(dir=_folder())


@contextmanager
def writing_scratch() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RunError(
            f"{_folder()}: cannot hold the working copy of a large table: {error.strerror}. "
            "Make room there, or set TMPDIR to a folder on a disk with about 20 bytes free for each cell."
        ) from None


def _folder() -> str:
    default = _TEMPORARY_FOLDER_ON_DISK if os.access(_TEMPORARY_FOLDER_ON_DISK, os.W_OK) else tempfile.gettempdir()
    return os.environ.get("TMPDIR") or default
