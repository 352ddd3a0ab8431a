"""A command's folder: it is locked, checked before anything in it is touched, and then filled with whole results."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from s2cfcm_common.errors import ChangedError, InputError
from s2cfcm_common.storage import disk, legacy
from s2cfcm_common.storage.files import moving
from s2cfcm_common.storage.locking import locked
from s2cfcm_common.storage.manifest import NAME, Manifest, digest
from s2cfcm_common.storage.ownership import (
    InTheWayError,
    in_the_way,
    require_not_inputs,
    require_room,
    result_files,
    verified_digest,
    work_files,
)

CHECKPOINTS = "checkpoint"
_SUMMARY = "summary.json"  # it marks whole results


@contextmanager
def whole_folder(
    path: Path, overwrite: bool = False, inputs: Sequence[Path] = (), expected: Iterable[str] = ()
) -> Iterator[Path]:
    """Yield a draft folder to fill. With `overwrite`, it replaces all earlier results in `path`, and nothing else.

    inputs: files that the command reads. It is refused if one of them would be lost.
    expected: names that the draft is known to get. A file in the way of one is refused now, and not after the work.
    """
    folder = path.resolve()
    with locked(folder):
        if is_unfinished(folder) and not overwrite:
            raise InputError(
                f"{path} holds an unfinished run. Finish it with --resume, name another folder, "
                "or pass --overwrite to drop it."
            )
        _require_usable(folder, overwrite, inputs, expected)
        with _results_draft(folder) as draft:
            yield draft
        if is_unfinished(folder):
            _discard(folder / CHECKPOINTS)


@contextmanager
def resumable_folder(
    path: Path, overwrite: bool, resume: bool, inputs: Sequence[Path] = (), expected: Iterable[str] = ()
) -> Iterator[tuple[Path, Path]]:
    """Yield a draft as `whole_folder` does, and a folder for checkpoints, which outlives a failure.

    Write checkpoints with `whole_file`, `whole_files` or `append_line`, which list them as s2cfcm's.
    They are removed when the results appear.
    """
    folder = path.resolve()
    checkpoints = folder / CHECKPOINTS
    with locked(folder):
        unfinished = is_unfinished(folder)
        if unfinished and not (resume or overwrite):
            raise InputError(f"{path} holds an unfinished run. Pass --resume to finish it, or --overwrite to drop it.")
        # Results beside a checkpoint are this run's own, or those that it was told to replace.
        _require_usable(folder, overwrite or unfinished, inputs, expected)
        _require_only_checkpoints(checkpoints)

        resuming = unfinished and resume
        if not resuming:
            _discard(checkpoints)
        claim_work_folder(checkpoints)
        try:
            with _results_draft(folder) as draft:
                yield draft, checkpoints
        except BaseException as error:
            bad_input = isinstance(error, InputError) and not isinstance(error, ChangedError | InTheWayError)
            if (bad_input and not resuming) or not is_unfinished(folder):  # there is nothing to resume
                _discard(checkpoints)
            raise
        _discard(checkpoints)


def is_unfinished(folder: Path) -> bool:
    """Return whether a folder holds a checkpoint of s2cfcm's, and not merely something of that name."""
    return bool(work_files(folder.resolve() / CHECKPOINTS))


def claim_work_folder(folder: Path, site: str = "") -> None:
    """From now on, what is written in this folder is listed, and replaces only what was listed before."""
    folder = folder.resolve()
    manifest = Manifest.of(folder)
    if not manifest:
        Manifest(folder, "work", site).write((name, None) for name in sorted(legacy.work(folder)))
    elif (manifest.kind, manifest.site) != ("work", site):
        whose = f"the site {manifest.site!r}" if manifest.site else "another command"
        raise InputError(f"{folder} holds the files of {whose}. Give each an --out folder of its own.")


def _require_usable(folder: Path, overwrite: bool, inputs: Sequence[Path], expected: Iterable[str]) -> None:
    earlier = result_files(folder)
    checkpoints = folder / CHECKPOINTS
    saved = work_files(checkpoints)
    if earlier and not overwrite:
        raise InputError(f"{folder} holds an earlier run's results. Name another folder, or pass --overwrite.")
    if not earlier and not saved and _holds_other_files(folder):
        raise InputError(f"{folder} holds other files. Name a new or empty folder for the results.")
    require_not_inputs([*map(folder.joinpath, earlier), *map(checkpoints.joinpath, saved)], inputs)
    require_room(folder, [_SUMMARY, *expected], earlier)
    for name, digests in earlier.items():
        verified_digest(folder / name, digests)


def _holds_other_files(folder: Path) -> bool:
    """Return whether a folder holds anything visible but an empty checkpoint folder, which a killed run leaves."""
    for entry in folder.glob("[!.]*"):
        if entry.name != CHECKPOINTS or not entry.is_dir() or any(entry.glob("[!.]*")):
            return True
    return False


def _require_only_checkpoints(checkpoints: Path) -> None:
    """A run would take other files in there for its own. Hidden ones, which file managers leave, do no harm."""
    if checkpoints.is_symlink() or checkpoints.is_file():
        raise in_the_way(checkpoints)
    if checkpoints.exists():
        saved = work_files(checkpoints)
        for name in disk.files_in(checkpoints):
            if name not in saved and not any(part.startswith(".") for part in name.split("/")):
                raise in_the_way(checkpoints / name)


@contextmanager
def _results_draft(folder: Path) -> Iterator[Path]:
    # The folder may be a mount point or the working directory, so it is filled, not replaced.
    with disk.draft_in(folder, "results") as draft:
        yield draft
        _replace_results(draft, folder)
    disk.remove_abandoned(folder, "results")
    for abandoned, names in legacy.drafts(folder).items():
        with suppress(OSError):
            disk.remove_files(abandoned, names)
            abandoned.rmdir()


def _replace_results(draft: Path, folder: Path) -> None:
    # The folder is checked again, since time has passed, and only now are all the new names known.
    old = {name: verified_digest(folder / name, digests) for name, digests in result_files(folder).items()}
    new = {name: digest(draft / name) for name in disk.files_in(draft)}
    require_room(folder, new, old)

    disk.prepare(draft, folder)
    manifest = Manifest(folder, "results")
    manifest.write([*old.items(), *new.items()])  # both, as a kill may leave a mixture
    with moving(folder):
        # The old summary is the first to go, and the new one the last to arrive.
        if _SUMMARY in old:
            (folder / _SUMMARY).unlink()
            disk.flush_folder(folder)
        disk.remove_files(folder, old.keys() - new.keys())
        disk.move_into(folder, [entry for entry in sorted(draft.iterdir()) if entry.name != _SUMMARY])
        if _SUMMARY in new:
            disk.move_into(folder, [draft / _SUMMARY])
    if old:
        manifest.write(new.items())


def _discard(checkpoints: Path) -> None:
    if not checkpoints.exists():
        return
    own = work_files(checkpoints)
    if set(disk.files_in(checkpoints)) <= own | {NAME}:
        # Renamed first, so that a kill leaves all of a checkpoint or none.
        gone = checkpoints.rename(disk.draft_name(checkpoints.parent, "results"))
        disk.flush_folder(checkpoints.parent)
        shutil.rmtree(gone, ignore_errors=True)
    else:
        disk.remove_files(checkpoints, [*sorted(own), NAME])
