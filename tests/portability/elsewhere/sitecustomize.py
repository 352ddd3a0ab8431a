"""Gives s2cfcm the habits of Windows, in every Python process that has this folder on its path.

Libraries keep the POSIX calls, since they have their own code for other systems.
"""

import builtins
import errno
import multiprocessing
import os
import signal
import subprocess
import sys
import warnings
from contextlib import suppress
from pathlib import Path

MISSING_MODULES = {"fcntl", "grp", "pwd", "resource", "termios"}
MISSING_FROM_OS = """chown fchmod fdatasync fork geteuid getpgid getuid killpg mkfifo nice posix_fallocate pread
    register_at_fork sched_getaffinity setpgid setpriority setsid statvfs sysconf O_DIRECTORY O_NOFOLLOW O_NONBLOCK"""
MISSING_FROM_SIGNAL = "SIGALRM SIGCHLD SIGHUP SIGKILL SIGPIPE SIGQUIT SIGUSR1 alarm pthread_sigmask"
WATCHED = os.environ["WATCHED_FOLDER"]


def called_by_s2cfcm():
    return sys._getframe(2).f_globals.get("__name__", "").startswith("s2cfcm")


def hide(module, names):
    hidden = {name: vars(module).pop(name) for name in names.split() if hasattr(module, name)}

    def find(name):
        if name not in hidden or called_by_s2cfcm():
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
        return hidden[name]

    module.__getattr__ = find


def import_unless_missing(name, *arguments, original=builtins.__import__, **options):
    if name in MISSING_MODULES and called_by_s2cfcm():
        raise ModuleNotFoundError(f"No module named {name!r}")
    return original(name, *arguments, **options)


def open_unless_folder(path, *arguments, original=os.open, **options):
    if called_by_s2cfcm() and Path(path).is_dir():
        raise PermissionError(errno.EACCES, "Permission denied", str(path))
    return original(path, *arguments, **options)


def start_without_groups(self, *arguments, original=subprocess.Popen.__init__, **options):
    assert not (called_by_s2cfcm() and options.keys() & {"start_new_session", "process_group", "preexec_fn"})
    original(self, *arguments, **options)


def files_in_use():
    """What the watched processes have open or mapped."""
    for process in Path(WATCHED, "processes").iterdir():
        with suppress(OSError):
            for line in Path("/proc", process.name, "maps").read_bytes().splitlines():
                yield os.fsdecode(line.split(maxsplit=5)[-1])
            for descriptor in Path("/proc", process.name, "fd").iterdir():
                with suppress(OSError):
                    yield str(descriptor.readlink())


def refuse(event, arguments):
    if event == "os.fork":
        raise OSError("this system cannot fork")
    if event not in ("os.rename", "os.remove"):
        return
    paths = arguments[:2] if event == "os.rename" else arguments[:1]
    for path in (str(Path(os.fsdecode(path)).absolute()) for path in paths):
        if path.startswith(WATCHED) and any(f"{used}/".startswith(f"{path}/") for used in files_in_use()):
            raise PermissionError(errno.EACCES, "The file is being used by another process", path)


Path(WATCHED, "processes", str(os.getpid())).touch()
hide(os, MISSING_FROM_OS)
hide(signal, MISSING_FROM_SIGNAL)
builtins.__import__ = import_unless_missing
os.open = open_unless_folder
subprocess.Popen.__init__ = start_without_groups
multiprocessing.get_all_start_methods = lambda: ["spawn"]
warnings.filterwarnings("ignore", category=EncodingWarning)
warnings.filterwarnings("error", category=EncodingWarning, module="s2cfcm")
sys.addaudithook(refuse)
