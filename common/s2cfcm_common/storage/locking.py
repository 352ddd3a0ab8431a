"""One writer to a folder."""

import errno
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from s2cfcm_common.errors import InputError
from s2cfcm_common.storage import disk

NAME = ".s2cfcm-lock"
_WAIT_SECONDS = 2.0  # for a process that is just ending, as when a service restarts
_NO_LOCKS = (errno.ENOLCK, errno.EOPNOTSUPP)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other s2cfcm commands out of a folder. It is made if need be, and removed again if it is left empty.

    The system lets go of the lock of a killed process.
    """
    from filelock import FileLock, Timeout  # slow to import, and a fit in memory never needs it

    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder.")
    with ExitStack() as stack:
        try:
            stack.callback(_remove_if_empty, disk.make_folder(folder))
            stack.enter_context(FileLock(folder / NAME, timeout=_WAIT_SECONDS))
        except Timeout:
            raise InputError(
                f"{folder} is in use by another s2cfcm command. Wait for it to end, or name another folder."
            ) from None
        except OSError as error:
            if error.errno not in _NO_LOCKS:  # a file system without locks can still hold results
                raise disk.unwritable(folder, error) from None
        # Removed while it is still held: filelock starts again if the file that it has locked has lost its name.
        stack.callback(_remove_lock, folder.absolute() / NAME)
        yield


def _remove_lock(path: Path) -> None:
    with suppress(OSError):  # Windows keeps an open file, and filelock then removes it
        path.unlink()


def _remove_if_empty(folders: list[Path]) -> None:
    with suppress(OSError):
        for folder in folders:
            folder.rmdir()
