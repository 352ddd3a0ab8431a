"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, TypeAlias

import typer

Out: TypeAlias = Annotated[Path, typer.Option("--out", metavar="DIR", help="A new or empty folder for the results.")]
Overwrite: TypeAlias = Annotated[bool, typer.Option("--overwrite", help="Replace earlier results.")]
Overrides: TypeAlias = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting, such as seed=1. Repeatable."),
]


class Stopped(BaseException):
    """A signal, raised so that the stack unwinds and cleans up."""
