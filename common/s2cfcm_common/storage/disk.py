"""Durable writes: drafts, flushes and renames. `ownership` decides which files may be replaced."""

import errno
import io
import os
import shutil
import stat
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from s2cfcm_common.errors import InputError, RunError, S2CFCMError

DRAFT_PREFIX = ".draft-s2cfcm-"
_SECRET_SUFFIXES = (".key", ".secret")


@contextmanager
def draft_in(folder: Path, kind: str) -> Iterator[Path]:
    """Yield a new hidden folder in `folder`. It is private, since its files do not have their final permissions."""
    draft = draft_name(folder, kind)
    try:
        make_folder(folder)
        draft.mkdir(mode=0o700)
    except OSError as error:
        raise unwritable(folder, error) from None
    try:
        yield draft
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise RunError(f"{folder}: {cause}. Nothing was replaced; fix this and try again.") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def draft_name(folder: Path, kind: str) -> Path:
    return folder / f"{DRAFT_PREFIX}{uuid.uuid4().hex[:8]}-{kind}"


def remove_abandoned(folder: Path, kind: str) -> None:
    """Remove the drafts that a killed process left."""
    for draft in folder.glob(f"{DRAFT_PREFIX}????????-{kind}"):
        shutil.rmtree(draft, ignore_errors=True)


def unwritable(folder: Path, error: OSError) -> S2CFCMError:
    kind = RunError if error.errno in (errno.ENOSPC, errno.EDQUOT) else InputError
    return kind(f"{folder}: cannot be written to: {error.strerror}. Fix that, or name another place.")


def make_folder(folder: Path) -> list[Path]:
    """Make a folder and its parents durably. Returns those that were missing, the deepest first."""
    if folder.is_dir():
        return []
    missing = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    for path in missing:
        flush_folder(path.parent)
    return missing


def files_in(folder: Path) -> list[str]:
    """Return the relative paths of all files below a folder, except drafts. Links are listed, not followed."""
    found = []
    for entry in sorted(folder.iterdir()):
        if entry.is_symlink() or not entry.is_dir():
            found.append(entry.name)
        elif not entry.name.startswith(DRAFT_PREFIX):
            found += [f"{entry.name}/{name}" for name in files_in(entry)]
    return found


def is_plain_file(folder: Path, name: str) -> bool:
    """Return whether `name` is a file within a resolved folder, with no link on the way. s2cfcm makes no links."""
    path = folder / name
    return path.is_file() and path.resolve() == path and path.is_relative_to(folder)


def prepare(draft: Path, folder: Path) -> None:
    """Flush a draft, so that a power cut leaves either it or the old files whole, and give it their permissions."""
    for entry in draft.rglob("*"):
        if entry.is_dir():
            flush_folder(entry)
        else:
            _flush(entry, os.O_RDWR)  # Windows flushes only a file that is open for writing
            _inherit_permissions(entry, folder / entry.relative_to(draft))


def _inherit_permissions(new: Path, old: Path) -> None:
    if not old.is_file():
        return
    status = old.stat()
    mode = stat.S_IMODE(status.st_mode)
    if new.suffix in _SECRET_SUFFIXES:
        mode &= ~stat.S_IRWXO  # a new key must not be exposed because the old one was
    if hasattr(os, "chown"):
        with suppress(OSError):  # only a member may give a file to a group
            os.chown(new, -1, status.st_gid)
        with suppress(OSError):  # and only root to another user
            os.chown(new, status.st_uid, -1)
    with suppress(OSError):  # some file systems have no permissions
        new.chmod(mode)


def move_into(folder: Path, entries: Iterable[Path]) -> None:
    """Move entries into a folder durably. A folder that is there already is merged with, never replaced."""
    for entry in entries:
        target = folder / entry.name
        if entry.is_dir() and target.is_dir():
            move_into(target, sorted(entry.iterdir()))
        else:
            entry.replace(target)
    flush_folder(folder)


def remove_files(folder: Path, names: Iterable[str]) -> None:
    """Remove these files, and the folders within `folder` that this leaves empty."""
    for name in names:
        (folder / name).unlink(missing_ok=True)
        with suppress(OSError):
            for parent in Path(name).parents[:-1]:
                (folder / parent).rmdir()


def append(path: Path, content: bytes) -> None:
    """Add to the end of a file, all or nothing, and return once it is on the disk."""
    with io.FileIO(path, "a") as file:
        end = file.tell()
        try:
            while content:
                content = content[file.write(content) :]
            getattr(os, "fdatasync", os.fsync)(file.fileno())  # it skips the file's times, but not its length
        except OSError:
            file.truncate(end)  # a full disk must not leave half a line
            raise


def flush_folder(folder: Path) -> None:
    """Flush a folder's entries, where that is possible. Windows and some network file systems refuse."""
    with suppress(OSError):
        _flush(folder, os.O_RDONLY)


def _flush(path: Path, access: int) -> None:
    descriptor = os.open(path, access)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
