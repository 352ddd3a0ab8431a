"""Files and folders that appear whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from s2cfcm_common.errors import InputError, RunError


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a draft to write, which takes the place of `path` only if all goes well."""
    with _draft(path) as draft:
        yield draft
        draft.replace(path)


@contextmanager
def whole_folder(path: Path, overwrite: bool = False) -> Iterator[Path]:
    """Yield a draft folder to fill. With `overwrite`, it replaces earlier results, and nothing else."""
    path = path.resolve()
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file. Name a folder for the results.")
    if path.exists() and any(path.iterdir()):
        if not (path / "summary.json").exists():
            raise InputError(f"{path} holds other files. Name a new or empty folder for the results.")
        if not overwrite:
            raise InputError(f"{path} holds an earlier run's results. Name another folder, or pass --overwrite.")
    # An existing folder may be a mount point or the working directory, so it is filled, not replaced.
    existing = path.exists()
    with _draft(path / "results" if existing else path) as draft:
        draft.mkdir()
        yield draft
        if not existing:
            draft.rename(path)
            return
        if (path / "summary.json").exists() and not overwrite:
            raise InputError(f"Another run has written its results to {path}. Name another folder.")
        (path / "summary.json").unlink(missing_ok=True)
        for entry in sorted(draft.iterdir(), key=lambda entry: entry.name == "summary.json"):
            if (path / entry.name).is_dir():
                shutil.rmtree(path / entry.name)
            entry.replace(path / entry.name)


@contextmanager
def _draft(path: Path) -> Iterator[Path]:
    draft = path.with_name(f".draft-{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.touch()
        draft.unlink()
    except OSError as error:
        raise InputError(f"{path.parent}: cannot be written to: {error.strerror}. Name another place.") from None
    try:
        yield draft
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise RunError(f"{error.filename or path}: {cause}. Nothing was replaced; fix this and try again.") from error
    finally:
        if draft.is_dir():
            shutil.rmtree(draft, ignore_errors=True)
        else:
            draft.unlink(missing_ok=True)
