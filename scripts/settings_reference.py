"""Writes docs/reference/settings.md from the settings themselves."""

import json
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel

from s2cfcm_common.settings.method import Method, Model
from s2cfcm_common.settings.policy import Policy

PAGE = Path(__file__).parents[1] / "docs" / "reference" / "settings.md"
INTRODUCTION = """# Settings

The keys that decide a result, generated from the code. See also those for [tables](tables.md),
[experiments](../how-to/experiments.md) and [deployments](../how-to/deploy.md).
"""
SECTIONS = {
    "In an experiment or `coordinator.yaml`": Method,
    "Under `model`": Model,
    "Under `policy`, in `site.yaml`": Policy,
}


def rows(kind: type[BaseModel]) -> Iterator[str]:
    for name, field in kind.model_fields.items():
        default = None if field.is_required() else field.get_default(call_default_factory=True)
        shown = "" if default is None or isinstance(default, BaseModel) else f"`{json.dumps(default)}`".replace('"', "")
        meaning = " ".join(str(field.description).split())
        yield f"| `{name}` | {'required' if field.is_required() else shown} | {meaning} |\n"


def page() -> str:
    header = "| Key | Default | Meaning |\n|---|---|---|\n"
    return INTRODUCTION + "".join(f"\n## {title}\n\n{header}{''.join(rows(kind))}" for title, kind in SECTIONS.items())


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
