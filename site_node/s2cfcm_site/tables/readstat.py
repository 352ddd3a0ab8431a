"""A program that reads an SPSS, Stata or SAS file, and writes its frame and value labels to standard output.

It has a process of its own, because the C library underneath can crash on a damaged file.
"""

import pickle
import sys
from pathlib import Path
from typing import Any

import pyreadstat


def _read(path: Path, encoding: str | None) -> tuple[Any, dict[str, dict[Any, str]]]:
    """Return the frame, with null for the codes that are declared missing, and each column's value labels."""
    readers: dict[str, Any] = {
        ".sav": pyreadstat.read_sav,
        ".zsav": pyreadstat.read_sav,
        ".por": pyreadstat.read_por,
        ".dta": pyreadstat.read_dta,
        ".sas7bdat": pyreadstat.read_sas7bdat,
        ".xpt": pyreadstat.read_xport,
    }
    suffix = path.suffix.lower()
    options = {} if suffix == ".por" else {"encoding": encoding}
    frame, about = readers[suffix](path, output_format="polars", **options)
    formats = about.value_labels
    # SAS keeps value labels in a catalogue of their own.
    catalogues = [file for file in (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")) if file.exists()]
    if suffix == ".sas7bdat" and catalogues:
        formats = pyreadstat.read_sas7bcat(catalogues[0], encoding=encoding, output_format="polars")[1].value_labels
    return frame, {name: formats[key] for name, key in about.variable_to_label.items() if key in formats}


if __name__ == "__main__":
    try:
        pickle.dump(_read(Path(sys.argv[1]), sys.argv[2] or None), sys.stdout.buffer)
    except Exception as error:
        sys.exit(str(error) or type(error).__name__)
