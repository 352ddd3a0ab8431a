"""Files that appear whole or not at all. Where a manifest covers them, writing them keeps it true."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from s2cfcm_common.errors import RunError
from s2cfcm_common.storage import disk
from s2cfcm_common.storage.manifest import Entry, Manifest, digest
from s2cfcm_common.storage.ownership import in_the_way


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a draft to write, which takes the place of `path` only if all goes well."""
    with disk.draft_in(path.parent, "file") as draft:
        yield draft / path.name
        disk.prepare(draft, path.parent)
        _record(path.parent, {path.name: draft / path.name})
        disk.move_into(path.parent, [draft / path.name])


@contextmanager
def whole_files(folder: Path) -> Iterator[Path]:
    """Yield a draft folder, whose files all move into `folder` once all are written."""
    with disk.draft_in(folder, "results") as draft:
        yield draft
        disk.prepare(draft, folder)
        _record(folder, {name: draft / name for name in disk.files_in(draft)})
        with moving(folder):
            disk.move_into(folder, sorted(draft.iterdir()))
    disk.remove_abandoned(folder, "results")


def append_line(path: Path, line: bytes) -> None:
    """Add a line to a log, all or nothing, and return once it is on the disk."""
    if os.access(path, os.F_OK):
        disk.append(path, line)
        return
    disk.make_folder(path.parent)
    _record(path.parent, {path.name: None})
    disk.append(path, line)
    disk.flush_folder(path.parent)


def write_private(path: Path, content: bytes) -> None:
    """Write a new file that only its owner can read, from its first byte."""
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(content)


@contextmanager
def moving(folder: Path) -> Iterator[None]:
    """Report any failure in the block as one that has left the folder half changed."""
    try:
        yield
    except OSError as error:
        raise RunError(
            f"{folder}: {error.strerror}. Only some of its files were written; fix this and try again."
        ) from error


def _record(folder: Path, drafts: Mapping[str, Path | None]) -> None:
    """List the files that are about to take these names in `folder`."""
    manifest = Manifest.nearest(folder)
    if not manifest:
        return
    entries: list[Entry] = []
    for relative, draft in drafts.items():
        name = manifest.name_of(folder / relative)
        if manifest.kind == "results":
            # A new file that a user saves among results is not one of them, and must outlive them.
            if draft and manifest.lists(name):
                entries.append((name, digest(draft)))
        elif not os.path.lexists(folder / relative):
            entries.append((name, None))
        elif not manifest.lists(name):
            raise in_the_way(folder / relative)
    manifest.add(entries)
