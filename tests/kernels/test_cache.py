"""The cache of compiled kernels, tried on a copy of the package with one small kernel of its own."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numba
import pytest

import s2cfcm_common
from s2cfcm_common.kernels import cache

PROBE = """
from s2cfcm_common.kernels.compiler import kernel
from s2cfcm_common.kernels.vectors import WIDE

@kernel
def wide():
    return WIDE
"""
CALL = """
from s2cfcm_common.kernels.probe import wide
print(flush=True)
input()
print(wide(), len(wide.stats.cache_misses))
"""


def together(folder, count):
    """What the kernel gave in each process, whether that one compiled it, and what it said."""
    (blocked := folder / "a file").touch()  # not even root can make a folder in it
    environment = os.environ | {"PYTHONPATH": str(folder), "NUMBA_CACHE_DIR": str(blocked), "TMPDIR": str(folder)}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [sys.executable, "-B", "-c", CALL]
    processes = [subprocess.Popen(command, env=environment, text=True, **pipes) for _ in range(count)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        print(file=process.stdin, flush=True)
    return sorted(process.communicate() for process in processes)


def test_kernels_are_compiled_once_and_again_only_if_any_source_changes_or_the_cache_is_damaged(tmp_path):
    package = Path(s2cfcm_common.__file__).parent
    kernels = shutil.copytree(package, tmp_path / package.name, ignore=shutil.ignore_patterns("__py*")) / "kernels"
    (kernels / "probe.py").write_text(PROBE)
    with (kernels / "vectors.py").open("a") as vectors:
        vectors.write("WIDE = 5\n")
    notice = "Compiling kernels, on first use only: probe.wide\n"
    assert together(tmp_path, 2) == [("5 0\n", ""), ("5 1\n", notice)]
    assert not list(tmp_path.rglob("*.lock"))  # a process that cannot lock files would wait for these to go
    with (kernels / "vectors.py").open("a") as vectors:
        vectors.write("WIDE = 6\n")
    assert together(tmp_path, 1) == [("6 1\n", notice)]
    for index in tmp_path.rglob("*.nbi"):
        index.write_bytes(b"")
    assert together(tmp_path, 1)[0][0] == "6 1\n"


@pytest.mark.parametrize(("mode", "used"), [(0o700, True), (0o777, False)])
def test_a_temporary_cache_that_others_can_write_to_is_not_used(tmp_path, monkeypatch, mode, used):
    (tmp_path / "a file").touch()
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "a file"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (temporary := tmp_path / f"s2cfcm-kernels-{os.geteuid()}").mkdir()
    temporary.chmod(mode)
    folder = cache._folder.__wrapped__()
    assert (folder and folder.parent) == (temporary if used else None)


def test_only_versions_that_have_long_been_unused_are_removed(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    current = cache._folder.__wrapped__()
    days_unused = {current.name: 400, "a" * 16: 400, "b" * 16: 2, "notes": 400}
    for name, days in days_unused.items():
        (current.parent / name / "kernel").mkdir(parents=True)
        os.utime(current.parent / name, (time.time() - days * 86400,) * 2)
    cache._folder.__wrapped__()
    assert {path.parent.name for path in current.parent.glob("*/kernel")} == {current.name, "b" * 16, "notes"}
