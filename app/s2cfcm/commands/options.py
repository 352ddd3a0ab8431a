"""What several commands share."""

from pathlib import Path
from typing import Annotated, TypeAlias

import typer

from s2cfcm_common.errors import InputError

_OTHER_FORMATS = {
    *(".xlsx", ".xls", ".ods", ".parquet", ".pq", ".npy", ".json", ".tsv"),
    *(".gz", ".bz2", ".xz", ".zip"),
    *(".npz", ".yaml", ".yml", ".pem", ".key", ".secret"),  # models, scales and credentials, which settings name
}

Out: TypeAlias = Annotated[Path, typer.Option("--out", metavar="DIR", help="A new or empty folder for the results.")]
Overwrite: TypeAlias = Annotated[bool, typer.Option("--overwrite", help="Replace earlier results.")]
Overrides: TypeAlias = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting, with dots for nesting. Repeatable."),
]


class Stopped(BaseException):
    """A signal, raised so that the stack unwinds and cleans up."""


def require_new_csv(out: Path, overwrite: bool, *inputs: Path | None) -> None:
    """Refuse an --out FILE that would lose something, or whose name promises another format."""
    is_input = out.exists() and any(out.samefile(path) for path in inputs if path and path.exists())
    if out.is_dir() or is_input:
        raise InputError(f"{out} is a folder or one of the inputs. Name a new file for the results.")
    if out.suffix.lower() in _OTHER_FORMATS:
        raise InputError(f"{out}: the results are written as CSV. Name a file that ends in .csv.")
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists. Name another file, or pass --overwrite.")
