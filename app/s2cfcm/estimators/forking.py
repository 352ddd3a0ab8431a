"""Work that needs Polars' threads. A forked child does not inherit them, and would wait for them for ever."""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from s2cfcm_common.errors import RunError

Result = TypeVar("Result")


class _Helper:
    """A fresh interpreter, which starts at the first call and ends when this process does.

    It is no `multiprocessing` child, because a pool's workers may not have those.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def call(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        with self._lock:
            process = self._process or _started()
            self._process = None  # until it has answered, so that an interrupted call leaves no stale answer
            assert process.stdin
            assert process.stdout
            try:
                pickle.dump((function, arguments), process.stdin)
                process.stdin.flush()
                result, error = pickle.load(process.stdout)
            except (OSError, EOFError):
                process.kill()
                raise RunError("A helper process ended early. Start workers with 'spawn', which needs none.") from None
            self._process = process
        if error:
            raise error
        return result


_IMPORTING_PROCESS = os.getpid()
_helpers: dict[int, _Helper] = {}  # by process, as a forked child must not use its parent's


def fork_safe(function: Callable[..., Result], *arguments: Any) -> Result:
    """Call a module's function here or, in a forked child, in a helper process."""
    if os.getpid() == _IMPORTING_PROCESS:
        return function(*arguments)
    result: Result = _helpers.setdefault(os.getpid(), _Helper()).call(function, arguments)
    return result


def _started() -> subprocess.Popen[bytes]:
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-P", "-m", __name__]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the caller
    requests = sys.stdin.buffer
    answers = sys.stdout.buffer
    sys.stdout = sys.stderr
    while True:
        try:
            function, arguments = pickle.load(requests)
        except EOFError:
            return
        answer: tuple[Any, Exception | None]
        try:
            answer = function(*arguments), None
        except Exception as error:
            answer = None, error
        pickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    _serve()
