"""Runs the lines of a page's `sh` blocks in the working folder."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from unittest import mock

from deployment.federations import free_port
from s2cfcm.commands import main
from s2cfcm_common.logs import logger

# Anything else might install something or reach another machine, so its block must be marked as not run.
PROGRAMS = {"s2cfcm", "python", "cat", "cp", "cut", "diff", "echo", "grep", "head", "ls", "mkdir", "mv", "rm", "sed"}
LONGEST_WAIT = 300
REHEARSAL = "localhost:8470"  # moved to a free port


def lines(text):
    return [line for line in text.replace("\\\n", " ").splitlines() if shlex.split(line, comments=True)]


def split(line):
    """A line's first command as words, and whether that is all of the line."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars="|&;<>")
    lexer.whitespace_split = True
    words = list(lexer)
    end = next((place for place, word in enumerate(words) if word and not word.strip("|&;<>")), len(words))
    return words[:end], end == len(words)


class Shell:
    def __init__(self):
        self.jobs = []
        self.address = f"localhost:{free_port()}"

    def run(self, line):
        line = line.replace(REHEARSAL, self.address)
        words, simple = split(line)
        if words == ["wait"]:
            assert [job.wait(LONGEST_WAIT) for job in self.jobs] == [0] * len(self.jobs)
            return
        assert words[0] in PROGRAMS, f"{words[0]} is not run here: put <!-- not run: REASON --> before its block"
        if shlex.split(line, comments=True)[-1] == "&":
            self.jobs.append(_start(words))
            return
        if words[0] == "s2cfcm" and simple:
            status = call(words[1:])
        else:
            self.jobs.append(_start(["bash", "-o", "pipefail", "-c", line]))
            status = self.jobs[-1].wait(LONGEST_WAIT)
            self.jobs.pop()
        expected = re.search(r"# exit status (\d)", line)
        assert status == (int(expected[1]) if expected else 0), line

    def close(self):
        for job in self.jobs:
            job.terminate()
            job.wait(LONGEST_WAIT)


def _start(words):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.Popen(words, env=os.environ | {"PATH": path})


def call(arguments):
    """The exit status of `s2cfcm`, called in this process to save its start. Signals and logs are left as they were."""
    with (
        mock.patch.object(sys, "argv", ["s2cfcm", *map(str, arguments)]),
        mock.patch("s2cfcm.commands.signal"),  # only there: a study pickles signal.signal for its workers
        mock.patch.object(logger, "handlers", list(logger.handlers)),
    ):
        try:
            main()
        except SystemExit as ending:
            return ending.code or 0
    return 0
