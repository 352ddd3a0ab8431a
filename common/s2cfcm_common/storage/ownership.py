"""Which files s2cfcm can show that it wrote. No other is ever removed or replaced."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path

from s2cfcm_common.errors import InputError
from s2cfcm_common.storage import disk, legacy
from s2cfcm_common.storage.manifest import NAME, Manifest, digest


class InTheWayError(InputError):
    """A file that is not s2cfcm's to replace. An unfinished run can go on once it has been moved."""


def in_the_way(path: Path) -> InTheWayError:
    return InTheWayError(
        f"{path} is in the way: s2cfcm did not write it, or it has been changed since. "
        "Move or delete it, or name another folder."
    )


def result_files(folder: Path) -> dict[str, set[str | None]]:
    """Return the results that are present in a resolved folder, each with the digests that it may have."""
    manifest = Manifest.of(folder)
    if not manifest:
        return {name: {None} for name in sorted(legacy.results(folder))}
    if manifest.kind != "results":
        return {}
    return {name: digests for name, digests in manifest.entries().items() if disk.is_plain_file(folder, name)}


def work_files(folder: Path) -> set[str]:
    """Return the files of s2cfcm's that are present in a checkpoint, or in a deployed site's run."""
    manifest = Manifest.of(folder)
    if not manifest:
        return legacy.work(folder)
    if manifest.kind != "work":
        return set()
    return {name for name in manifest.entries() if disk.is_plain_file(folder, name)}


def foreign_files(folder: Path) -> set[Path]:
    """Return the files that others have put in a checkpoint, or none if it has no manifest."""
    if not Manifest.of(folder):
        return set()
    names = set(disk.files_in(folder)) - work_files(folder.resolve()) - {NAME}
    return {folder / name for name in names}


def verified_digest(path: Path, digests: Collection[str | None]) -> str:
    """Return the digest of a listed file that is to be replaced. Refuse one that is in use, or has been changed."""
    try:
        path.rename(path)  # Windows refuses while a program has the file open, as it would refuse to replace it
    except PermissionError as error:
        raise InTheWayError(
            f"{path}: cannot be replaced: {error.strerror}. Close any program that has it open, or name another folder."
        ) from None
    found = digest(path)
    if found not in digests and None not in digests:
        raise in_the_way(path)
    return found


def require_room(folder: Path, names: Iterable[str], own: Collection[str]) -> None:
    """Refuse if anything but `own` files stands where these files, or their folders, are to go."""
    for name in names:
        if name not in own and os.path.lexists(folder / name):
            raise in_the_way(folder / name)
        for parent in Path(name).parents[:-1]:
            if (folder / parent).is_symlink() or (folder / parent).is_file():
                raise in_the_way(folder / parent)


def require_own_reports(folder: Path, pages: Iterable[str]) -> None:
    """Refuse to draw these reports again if any is there, and is not as s2cfcm left it."""
    folder = folder.resolve()
    manifest = Manifest.of(folder)
    listed = manifest.entries() if manifest else {name: {None} for name in legacy.pages(folder)}
    for name in pages:
        if os.path.lexists(folder / name):
            if not disk.is_plain_file(folder, name):
                raise in_the_way(folder / name)
            verified_digest(folder / name, listed.get(name, ()))


def require_not_inputs(replaced: Iterable[Path], inputs: Iterable[Path | None]) -> None:
    """Refuse if a file that is to be removed or replaced is an input, under any of its names."""
    read = {_identity(path) for path in inputs if path and path.exists()}
    for path in replaced:
        if path.exists() and _identity(path) in read:
            raise InputError(f"{path} is an input, and would be lost. Name another place for the results.")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
