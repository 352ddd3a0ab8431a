"""Each page's examples, in order, in an empty folder.

Python blocks share their names. A YAML block whose first line is `# NAME.yaml` is saved, as is any block after
`<!-- file: NAME -->`. A command must exit with status 0, or as its `# exit status N` says. A block after
`<!-- not run: REASON -->` is only checked against the command line and the settings.
"""

import shutil
from contextlib import closing
from pathlib import Path

import pytest
from typer.main import get_command

from docs import shell
from docs.pages import PAGES, ROOT, blocks, inline, name_of
from s2cfcm.commands import app
from s2cfcm_common.settings.deployment import CoordinatorSettings, SiteSettings
from s2cfcm_common.settings.loading import Document, attempt
from s2cfcm_common.settings.study import Study

LANGUAGES = {"python", "sh", "yaml", "csv", "json", "text", "mermaid", ""}

every_page = pytest.mark.parametrize("page", PAGES, ids=name_of)


@every_page
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    with closing(shell.Shell()) as terminal:
        for block in blocks(page):
            assert block.language in LANGUAGES, f"line {block.line}"
            if block.language == "python":
                code = compile("\n" * block.line + block.text, page, "exec")
                if block.runs:
                    exec(code, names)
            elif block.language == "sh" and block.runs:
                for line in shell.lines(block.text):
                    terminal.run(line)
            elif block.file:
                Path(block.file).parent.mkdir(parents=True, exist_ok=True)
                Path(block.file).write_text(block.text, encoding="utf-8")


def unknown_words(words):
    """The subcommand or flags that `s2cfcm` does not have."""
    command, words = get_command(app), list(words)
    while hasattr(command, "commands") and words and words[0].islower() and not words[0].startswith("-"):
        if words[0] not in command.commands:
            return words[:1]
        command = command.commands[words.pop(0)]
    flags = {"--help", *(flag for option in command.params for flag in (*option.opts, *option.secondary_opts))}
    return [word for word in words if word.startswith("--") and word.partition("=")[0] not in flags]


def test_unknown_commands_and_flags_are_noticed():
    assert unknown_words(["node", "hill", "--data"]) == ["hill"]
    assert unknown_words(["node", "mountain", "--data", "x.csv", "--out", "y"]) == ["--out"]


@every_page
def test_commands_and_flags_exist(page):
    lines = [line for block in blocks(page) if block.language == "sh" for line in shell.lines(block.text)]
    for line in [*lines, *(span.content for span in inline(page, "code_inline"))]:
        if (line := line.removeprefix("./dev ")).startswith("s2cfcm "):
            assert not unknown_words(shell.split(line)[0][1:]), line


def mistakes_in_fragment(data):
    """Under the kind of file that suits it best. Keys and files that a fragment leaves out are no mistakes."""
    found = [attempt(data, kind, Path())[1] for kind in (Study, CoordinatorSettings, SiteSettings)]
    excused = ("is required", "there is no file", "cannot be read")
    return min(([(at, why) for at, why in own.items() if not any(e in why for e in excused)] for own in found), key=len)


def test_wrong_keys_and_values_are_noticed():
    assert mistakes_in_fragment({"model": {"selectivty": "1"}})
    assert mistakes_in_fragment({"policy": {"layouts": ["diagonal"]}})


@every_page
def test_settings_are_valid(page, tmp_path):
    for block in blocks(page):
        if block.language == "yaml":
            (tmp_path / "block.yaml").write_text(block.text, encoding="utf-8")
            data = Document.read(tmp_path / "block.yaml").data
            is_scales_file = data.keys() == {"format", "features"}
            assert is_scales_file or not mistakes_in_fragment(data), f"line {block.line}"
