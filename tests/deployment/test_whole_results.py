"""Results appear whole or not at all, and replace nothing unasked."""

import errno
import os
from pathlib import Path

import pytest

from s2cfcm import InputError, RunError
from s2cfcm_common.storage import whole_file, whole_folder

NAMES = ("memberships.csv", "summary.json", "timing.csv")


def write_results(folder, text, overwrite=False, meanwhile=lambda: None):
    with whole_folder(folder, overwrite) as draft:
        for name in NAMES:
            (draft / name).write_text(text)
        meanwhile()


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_folder_of_other_files_is_never_used(tmp_path, overwrite):
    (tmp_path / "memberships.csv").write_text("mine")
    with pytest.raises(InputError, match="holds other files"):
        write_results(tmp_path, "new", overwrite)
    assert contents(tmp_path) == {"memberships.csv": "mine"}


def test_of_two_runs_into_one_folder_the_slower_does_not_replace_the_faster(tmp_path):
    with pytest.raises(InputError, match="earlier run's results"):
        write_results(tmp_path, "slow", meanwhile=lambda: write_results(tmp_path, "fast"))
    assert contents(tmp_path) == dict.fromkeys(NAMES, "fast")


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


def test_a_file_is_on_the_disk_before_it_replaces_another(tmp_path, monkeypatch):
    (path := tmp_path / "model").write_text("old")
    flushed = []
    monkeypatch.setattr(os, "fsync", lambda file: flushed.append((os.fstat(file).st_ino, path.read_text())))
    with whole_file(path) as draft:
        draft.write_text("new")
    assert (path.stat().st_ino, "old") in flushed
