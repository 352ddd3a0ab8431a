"""Results appear whole or not at all, and replace nothing unasked."""

import errno
import os
import stat
from contextlib import suppress
from pathlib import Path

import pytest

from s2cfcm import InputError, RunError
from s2cfcm_common.protocol.messages import Hello
from s2cfcm_common.storage import locking, whole_file, whole_folder, write_private
from s2cfcm_site.audit import log_reply

NAMES = ("memberships.csv", "summary.json", "timing.csv")


def write_results(folder, text, overwrite=False, meanwhile=lambda: None):
    with whole_folder(folder, overwrite) as draft:
        for name in NAMES:
            (draft / name).write_text(text)
        meanwhile()


def contents(folder):
    return {path.name: path.read_text() for path in folder.glob("[!.]*")}


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_folder_of_other_files_is_never_used(tmp_path, overwrite):
    (tmp_path / "memberships.csv").write_text("mine")
    with pytest.raises(InputError, match="holds other files"):
        write_results(tmp_path, "new", overwrite)
    assert contents(tmp_path) == {"memberships.csv": "mine"}


def test_a_second_run_into_a_folder_is_refused_while_the_first_holds_it(tmp_path, monkeypatch):
    def second():
        with pytest.raises(InputError, match="in use by another s2cfcm command"):
            write_results(tmp_path, "second", overwrite=True)

    monkeypatch.setattr(locking, "_WAIT_SECONDS", 0)
    write_results(tmp_path, "first", meanwhile=second)
    assert contents(tmp_path) == dict.fromkeys(NAMES, "first")


def test_a_file_that_arrives_during_a_run_is_not_replaced(tmp_path):
    with pytest.raises(InputError, match=r"timing\.csv is in the way"):
        write_results(tmp_path, "new", meanwhile=lambda: (tmp_path / "timing.csv").write_text("mine"))
    assert contents(tmp_path) == {"timing.csv": "mine"}


@pytest.mark.parametrize("failing", NAMES)
def test_a_replacement_that_is_cut_short_leaves_no_summary_beside_a_mixture(tmp_path, monkeypatch, failing):
    write_results(tmp_path, "old")
    replace = Path.replace

    def replace_or_fail(source, target):
        if source.name == failing:
            raise OSError(errno.EIO, "failed")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", replace_or_fail)
    with pytest.raises(RunError, match="Only some of its files"):
        write_results(tmp_path, "new", overwrite=True)
    left = contents(tmp_path)
    assert "summary.json" not in left or left == dict.fromkeys(NAMES, "old")
    monkeypatch.undo()
    write_results(tmp_path, "third", overwrite=True)
    assert contents(tmp_path) == dict.fromkeys(NAMES, "third")


def test_a_file_is_flushed_before_it_replaces_another_and_its_folder_after(tmp_path, monkeypatch):
    (path := tmp_path / "model").write_text("old")
    flushed = []
    monkeypatch.setattr(os, "fsync", lambda file: flushed.append((os.fstat(file).st_ino, path.read_text())))
    with whole_file(path) as draft:
        draft.write_text("new")
    assert (path.stat().st_ino, "old") in flushed
    assert flushed[-1] == (tmp_path.stat().st_ino, "new")


def test_a_file_system_that_flushes_no_folder_and_has_no_locks_still_gets_results(tmp_path, monkeypatch):
    def flush(file):
        if stat.S_ISDIR(os.fstat(file).st_mode):
            raise OSError(errno.EINVAL, "Invalid argument")

    def lock(*arguments, **options):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(os, "fsync", flush)
    monkeypatch.setattr("filelock.FileLock.acquire", lock)
    write_results(tmp_path / "out", "old")
    write_results(tmp_path / "out", "new", overwrite=True)
    assert contents(tmp_path / "out") == dict.fromkeys(NAMES, "new")


def test_a_message_leaves_only_once_its_line_is_on_the_disk(tmp_path, monkeypatch):
    audit = tmp_path / "run/audit.jsonl"
    flushed = []
    for name in ("fsync", "fdatasync"):
        monkeypatch.setattr(os, name, lambda file: flushed.append((os.fstat(file).st_ino, os.fstat(file).st_size)))
    log_reply(audit, "run", 1, None, Hello())
    assert (audit.stat().st_ino, audit.stat().st_size) in flushed
    assert {tmp_path.stat().st_ino, audit.parent.stat().st_ino} <= dict(flushed).keys()

    def fail(file):
        raise OSError(errno.EIO, "Input/output error")

    logged = audit.read_bytes()
    monkeypatch.setattr(os, "fdatasync", fail)
    with pytest.raises(RunError, match="Nothing is sent unless it is logged"):
        log_reply(audit, "run", 2, None, Hello())
    assert audit.read_bytes() == logged


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_replaced_results_keep_their_permissions(tmp_path):
    def write(text):
        with whole_folder(tmp_path, overwrite=True) as draft:
            assert mode(draft) == 0o700
            (draft / "sites").mkdir()
            for name in ("summary.json", "sites/memberships.csv"):
                (draft / name).write_text(text)

    write("old")
    modes = {"summary.json": 0o440, "sites": 0o750, "sites/memberships.csv": 0o600}
    for name, bits in modes.items():
        (tmp_path / name).chmod(bits)
    with suppress(PermissionError):
        os.chown(tmp_path / "summary.json", -1, 4321)
    group = (tmp_path / "summary.json").stat().st_gid
    write("new")
    assert {name: mode(tmp_path / name) for name in modes} == modes
    assert (tmp_path / "summary.json").stat().st_gid == group
    assert (tmp_path / "sites/memberships.csv").read_text() == "new"


@pytest.mark.parametrize(("name", "kept"), [("found.csv", 0o664), ("private.key", 0o660)])
def test_a_replaced_file_keeps_its_permissions_but_a_key_is_never_open_to_all(tmp_path, name, kept):
    (path := tmp_path / name).touch()
    path.chmod(0o664)
    with whole_file(path) as draft:
        write_private(draft, b"new")
    assert mode(path) == kept
