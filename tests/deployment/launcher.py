"""Real `s2cfcm` processes that start in milliseconds: each is forked from one that has done the imports.

That one never opens a gRPC channel or reads a table, so it has no threads for a fork to lose.
"""

import json
import os
import resource
import signal
import subprocess
import sys
import time
import traceback
from contextlib import suppress
from pathlib import Path

PATIENCE = 180  # a first run compiles the kernels


def until(found, what="it"):
    end = time.monotonic() + PATIENCE
    while not (value := found()):
        assert time.monotonic() < end, f"{what() if callable(what) else what} never came"
        time.sleep(0.002)
    return value


class Party:
    def __init__(self, launcher, pid, log):
        self._launcher, self.pid, self._log, self._status = launcher, pid, log, None

    @property
    def output(self):
        return self._log.read_text(errors="replace")

    def events(self, event=None):
        whole = (json.loads(line) for line in self.output.split("\n")[:-1] if line.startswith('{"time"'))
        return [entry for entry in whole if event in (None, entry["event"])]

    def says(self, words, times=1):
        until(lambda: not self.alive or self.output.count(words) >= times, lambda: f"{self.output}\n{words}")
        assert self.output.count(words) >= times, self.output

    @property
    def alive(self):
        if self._status is None:
            self._status = self._launcher.ask(poll=self.pid)
        return self._status is None

    def signal(self, number):
        if self.alive:  # until it is reaped, no other process can have its id
            os.kill(self.pid, number)

    def kill(self):
        self.signal(signal.SIGKILL)
        return self.wait()

    def wait(self):
        until(lambda: not self.alive, lambda: f"{self.output}\nits end")
        return self._status

    def ends(self, status=0, *words):
        assert self.wait() == status, self.output
        assert "Traceback" not in self.output, self.output
        assert all(part in self.output for part in words), self.output
        return self.output


class Launcher:
    def __init__(self):
        environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "GRPC_VERBOSITY": "NONE"}
        self._process = subprocess.Popen(
            [sys.executable, "-P", __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
        )
        self._parties = []

    def ask(self, **order):
        print(json.dumps(order, default=str), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())

    def start(self, log, *arguments, prelude=""):
        """`prelude` is Python to run first in the new process."""
        log.touch()
        party = Party(self, self.ask(arguments=list(map(str, arguments)), log=log, prelude=prelude), log)
        self._parties.append(party)
        return party

    def clear(self):
        while self._parties:
            self._parties.pop().kill()

    def close(self):
        self.clear()
        self._process.communicate()


def file_size_limit(size):
    """A prelude under which writes fail as on a full disk. The log goes on, through a pipe."""
    return f"""
import subprocess
copier = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
os.dup2(copier.stdin.fileno(), 1), os.dup2(copier.stdin.fileno(), 2)
resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, resource.RLIM_INFINITY))
"""


def _become(arguments, log, prelude):
    from s2cfcm.commands import main

    status = 1
    try:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), 1)
        os.dup2(1, 2)
        exec(prelude, {"os": os, "resource": resource, "Path": Path})
        sys.argv[1:] = arguments
        main()
    except SystemExit as end:
        if isinstance(end.code, str):
            print(end.code)
        else:
            status = end.code or 0
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        os._exit(status)


def _serve():
    import s2cfcm.commands
    import s2cfcm.deployment.checks
    import s2cfcm.deployment.coordinator
    import s2cfcm.deployment.provisioning
    import s2cfcm.deployment.site_status
    import s2cfcm.deployment.standing
    import s2cfcm.display
    import s2cfcm.experiments.running
    from s2cfcm_common.warming import warm

    warm("float64")
    s2cfcm.deployment.site._SECONDS_AFTER_FAILURE = 0.5
    children = set()
    try:
        for order in map(json.loads, sys.stdin):
            if "poll" in order:
                pid, status = os.waitpid(order["poll"], os.WNOHANG)
                children.discard(pid)
                answer = os.waitstatus_to_exitcode(status) if pid else None
            else:
                children.add(answer := os.fork() or _become(**order))
            print(json.dumps(answer), flush=True)
    finally:
        for pid in children:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


if __name__ == "__main__":
    _serve()
