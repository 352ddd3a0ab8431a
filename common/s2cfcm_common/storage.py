"""Files and folders that appear whole or not at all, and the versioned archives that hold arrays."""

import errno
import glob
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from s2cfcm_common.errors import ChangedError, InputError, RunError

CHECKPOINTS = "checkpoint"
_DRAFT = ".draft-"


@dataclass(frozen=True)
class Archive:
    """A kind of `.npz` file. It carries a format number, and needs no pickle."""

    what: str
    format: int
    remedy: str  # for a file that cannot be read
    oldest: int = 1  # the oldest format that can be

    def write(self, path: Path, **arrays: Any) -> None:
        with whole_file(path) as draft, draft.open("wb") as file:
            np.savez(file, format=self.format, **arrays)

    @contextmanager
    def reading(self, path: Path) -> Iterator[Mapping[str, Any]]:
        """Yield the arrays by name. Any failure to make sense of them is put down to the file."""
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as saved:
                if int(saved["format"]) > self.format:
                    raise InputError(f"{path}: was saved by a newer s2cfcm. Upgrade to open it.")
                if int(saved["format"]) < self.oldest:
                    raise InputError(f"{path}: was saved by an older s2cfcm, which alone can open it. {self.remedy}")
                yield saved
        except (InputError, MemoryError):
            raise
        except PermissionError as error:
            raise InputError(f"{path}: {error.strerror}. Run as the user who saved it.") from None
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError) as error:
            raise InputError(f"{path}: {error.strerror}. {self.remedy}") from None
        except Exception:  # a damaged archive fails in many ways
            raise InputError(f"{path}: is damaged, or not an s2cfcm {self.what}. {self.remedy}") from None


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a draft to write, which takes the place of `path` only if all goes well."""
    with _draft(path) as draft:
        yield draft
        _flush(draft)
        draft.replace(path)


@contextmanager
def whole_files(folder: Path) -> Iterator[Path]:
    """Yield a draft folder, whose files all move into `folder` once all are written."""
    with _draft(folder / "results") as draft:
        draft.mkdir()
        yield draft
        _move_entries(draft, folder)
    _remove_abandoned(folder)


@contextmanager
def resumable_folder(path: Path, overwrite: bool, resume: bool) -> Iterator[tuple[Path, Path]]:
    """Yield a draft as `whole_folder` does, and a place for checkpoints, which outlives a failure.

    The checkpoints' folder is made by whoever first writes to it, and removed when the results appear.
    """
    checkpoints = path.resolve() / CHECKPOINTS
    if checkpoints.exists() and not resume:
        if not overwrite:
            raise InputError(f"{path} holds an unfinished run. Pass --resume to finish it, or --overwrite to drop it.")
        _discard(checkpoints)
    resuming, existed = checkpoints.exists(), path.exists()
    try:
        # Results beside a checkpoint are this run's own, or those that it was told to replace.
        with whole_folder(path, overwrite or resuming) as draft:
            yield draft, checkpoints
    except InputError as error:
        if not resuming and not isinstance(error, ChangedError):  # bad input leaves nothing behind
            _discard(checkpoints)
            if not existed:
                with suppress(OSError):
                    path.rmdir()
        raise
    _discard(checkpoints)


def _discard(checkpoints: Path) -> None:
    """Renamed first, so that a kill leaves all of a checkpoint or none."""
    with suppress(FileNotFoundError, NotADirectoryError):
        gone = checkpoints.rename(_draft_of(checkpoints.with_name("results")))
        shutil.rmtree(gone, ignore_errors=True)


@contextmanager
def whole_folder(path: Path, overwrite: bool = False) -> Iterator[Path]:
    """Yield a draft folder to fill. With `overwrite`, it replaces earlier results, and nothing else."""
    path = path.resolve()
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file. Name a folder for the results.")
    _require_free(path, overwrite)
    # An existing folder may be a mount point or the working directory, so it is filled, not replaced.
    with _draft(path / "results" if path.exists() else path) as draft:
        draft.mkdir()
        yield draft
        if not path.exists():
            _flush(draft)
            draft.rename(path)
            return
        _require_free(path, overwrite)
        _move_entries(draft, path)
    _remove_abandoned(path)


def _move_entries(draft: Path, folder: Path) -> None:
    _flush(draft)
    # summary.json marks whole results, so the old one is the first to go, and the new one the last to arrive.
    entries = sorted(draft.iterdir(), key=lambda entry: entry.name == "summary.json")
    try:
        if entries and entries[-1].name == "summary.json":
            (folder / "summary.json").unlink(missing_ok=True)
        for entry in entries:
            if (folder / entry.name).is_dir():
                shutil.rmtree(folder / entry.name)
            entry.replace(folder / entry.name)
    except OSError as error:
        raise RunError(
            f"{folder}: {error.strerror}. Only some of its files were written; fix this and try again."
        ) from error


def _remove_abandoned(folder: Path) -> None:
    """Drafts of this folder that a killed process left."""
    draft = _DRAFT + "?" * 8
    for abandoned in (*folder.glob(f"{draft}-results"), *folder.parent.glob(f"{draft}-{glob.escape(folder.name)}")):
        shutil.rmtree(abandoned, ignore_errors=True)


def _flush(path: Path) -> None:
    """Put a draft on the disk before it replaces anything, so that a power cut leaves one or the other."""
    for entry in (path, *path.rglob("*")):
        descriptor = os.open(entry, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _require_free(path: Path, overwrite: bool) -> None:
    names = {entry.name for entry in path.glob("[!.]*")}
    if "summary.json" in names:
        if not overwrite:
            raise InputError(f"{path} holds an earlier run's results. Name another folder, or pass --overwrite.")
    elif names and CHECKPOINTS not in names:
        raise InputError(f"{path} holds other files. Name a new or empty folder for the results.")


def _draft_of(path: Path) -> Path:
    return path.with_name(f"{_DRAFT}{uuid.uuid4().hex[:8]}-{path.name}")


@contextmanager
def _draft(path: Path) -> Iterator[Path]:
    draft = _draft_of(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.touch()
        draft.unlink()
    except OSError as error:
        kind = RunError if error.errno in (errno.ENOSPC, errno.EDQUOT) else InputError
        raise kind(f"{path.parent}: cannot be written to: {error.strerror}. Fix that, or name another place.") from None
    try:
        yield draft
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise RunError(f"{path.parent}: {cause}. Nothing was replaced; fix this and try again.") from error
    finally:
        if draft.is_dir():
            shutil.rmtree(draft, ignore_errors=True)
        else:
            draft.unlink(missing_ok=True)


def write_private(path: Path, content: bytes) -> None:
    """Write a new file that only its owner can read, from its first byte."""
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(content)
