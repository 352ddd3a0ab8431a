"""A remark on a run: a sentence that also knows whom it concerns, what about, and how much it matters."""

from typing import Literal, Self, TypeAlias

Severity: TypeAlias = Literal["warning", "info"]


class Note(str):
    """It reads "site: text". A warning is one that changes how the result should be read."""

    text: str
    kind: str
    severity: Severity
    site: str | None

    def __new__(cls, text: str, kind: str = "data", severity: Severity = "info", site: str | None = None) -> Self:
        note = super().__new__(cls, f"{site}: {text}" if site else text)
        note.text = text
        note.kind = kind
        note.severity = severity
        note.site = site
        return note
