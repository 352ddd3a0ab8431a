"""The pages that scripts/reference.py writes."""

import runpy
from types import SimpleNamespace
from typing import get_args

import pytest
from pydantic import BaseModel

from docs.pages import ROOT

script = SimpleNamespace(**runpy.run_path(str(ROOT / "scripts/reference.py")))


@pytest.mark.parametrize("path", script.PAGES, ids=lambda path: path.name)
def test_the_page_is_fresh(path):
    assert path.read_text(encoding="utf-8") == script.PAGES[path](), "run `./dev python scripts/reference.py`"


def nested(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from nested(argument)


def test_every_key_is_listed_with_its_meaning():
    fields = [(name, kind.model_fields[name]) for _, _, kind, names in script.SECTIONS for name in names]
    assert all(
        kind.meanings().keys() >= {kind.model_fields[name].alias or name for name in names}
        for *_, kind, names in script.SECTIONS
    )
    assert {kind for _, field in fields for kind in nested(field.annotation)} <= {own[2] for own in script.SECTIONS}


def test_every_command_has_an_example_and_explains_its_options():
    commands = dict(script.commands())
    assert [name for name, command in commands.items() if f"Example: {name}" not in command.help] == []
    assert [(name, own.name) for name, command in commands.items() for own in command.params if not own.help] == []
