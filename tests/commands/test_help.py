"""What every command says of itself, and of a user's mistakes."""

import re
import shlex
import subprocess
import sys
from importlib.metadata import version

import pytest
from typer.main import get_command

from docs.shell import call
from s2cfcm.commands import app


def walk(command, words=()):
    yield words, command
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from walk(subcommand, (*words, name))


COMMANDS = dict(walk(get_command(app)))


@pytest.mark.parametrize("words", COMMANDS, ids=lambda words: " ".join(words) or "s2cfcm")
def test_help_has_an_example_on_one_line_that_parses(words, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "50")
    assert call([*words, "--help"]) == 0
    examples = re.findall(r"Example: s2cfcm (.*)", capsys.readouterr().out)
    assert examples
    for example in examples:
        assert re.search(rf"s2cfcm {re.escape(example)}$", COMMANDS[words].help, re.MULTILINE)
        arguments = shlex.split(example.partition(" >")[0])
        assert tuple(arguments[: len(words)]) == words
        named = max((own for own in COMMANDS if tuple(arguments[: len(own)]) == own), key=len)
        COMMANDS[named].make_context("s2cfcm", arguments[len(named) :])


def test_the_version_is_the_packages(capsys):
    assert call(["--version"]) == 0
    assert capsys.readouterr().out == f"s2cfcm {version('s2cfcm')}\n"


def test_help_loads_no_heavy_library():
    code = "import sys, s2cfcm.commands; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "numba", "polars", "pydantic", "grpc"} & set(loaded)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("cluster absent.csv --out out", "absent.csv does not exist"),
        ("cluster t.csv --out out --clusters many", "valid integer; or should be 'auto' (got 'many')"),
        ("cluster t.csv --out out --set schema.ignore=a,b", "write [a,b]"),
        (f"cluster t.csv --out {'x' * 300}", "name too long"),
        ("predict . t.csv --out found.csv", "model.npz"),
        ("report .", "summary.json"),
        ("node search --data t.csv --clusters 2..8", "LEAST-MOST"),
    ],
    ids=lambda value: value[:24],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(line, words, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").write_text("a,b\n1,2\n3,5\n")
    assert call(line.split()) == 2
    shown = capsys.readouterr()
    assert (shown.out, shown.err.count("\n")) == ("", 1)
    assert words in shown.err
    assert list(tmp_path.iterdir()) == [tmp_path / "t.csv"]
