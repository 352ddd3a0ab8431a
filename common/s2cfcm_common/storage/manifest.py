"""A folder's list of the files that s2cfcm wrote in it: a line of JSON for the header, then one for each file.

A file is listed before it takes its place, so that a kill never leaves one that cannot be accounted for.
"""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self, TypeAlias

from s2cfcm_common.errors import InputError
from s2cfcm_common.storage import disk

NAME = ".s2cfcm-manifest"
FORMAT = 1

Kind: TypeAlias = Literal["results", "work"]
Entry: TypeAlias = tuple[str, str | None]  # a path within the folder, and its SHA-256


@dataclass(frozen=True)
class Manifest:
    """`results` are written at once, and listed with digests. Files of `work` keep changing, so they have none."""

    folder: Path  # resolved
    kind: Kind
    site: str = ""  # whose work it is

    @classmethod
    def of(cls, folder: Path) -> Self | None:
        path = folder / NAME
        if not path.is_file():
            return None
        try:
            with path.open("rb") as file:
                header = json.loads(file.readline())
            if header["format"] <= FORMAT:
                return cls(folder, header["kind"], header["site"])
        except (ValueError, TypeError, KeyError):
            raise InputError(f"{path}: is damaged. Restore or delete it, or name another folder.") from None
        raise InputError(f"{path}: was saved by a newer s2cfcm. Upgrade, or name another folder.")

    @classmethod
    def nearest(cls, folder: Path) -> Self | None:
        """Return the manifest of a folder, or of the closest above it. A draft has none until it takes its place."""
        folder = folder.resolve()
        for place in (folder, *folder.parents):
            if place.name.startswith(disk.DRAFT_PREFIX):
                break
            with suppress(PermissionError):  # another user's
                if manifest := cls.of(place):
                    return manifest
        return None

    def name_of(self, path: Path) -> str:
        return (path.parent.resolve() / path.name).relative_to(self.folder).as_posix()

    def lists(self, name: str) -> bool:
        # A search rather than a parse, as this is asked once for each of thousands of sites.
        return f"\n[{json.dumps(name)},".encode() in (self.folder / NAME).read_bytes()

    def entries(self) -> dict[str, set[str | None]]:
        """Return each file's digests. It has several once it has been written again."""
        found: dict[str, set[str | None]] = {}
        for line in (self.folder / NAME).read_bytes().splitlines()[1:]:
            with suppress(ValueError, TypeError):  # torn by a kill
                name, sha256 = json.loads(line)
                found.setdefault(str(name), set()).add(sha256)
        return found

    def add(self, entries: Iterable[Entry]) -> None:
        if lines := _lines(entries):
            disk.append(self.folder / NAME, lines)

    def write(self, entries: Iterable[Entry]) -> None:
        header = json.dumps({"format": FORMAT, "kind": self.kind, "site": self.site})
        with disk.draft_in(self.folder, "file") as draft:
            (draft / NAME).write_bytes(header.encode() + _lines(entries))
            disk.prepare(draft, self.folder)
            disk.move_into(self.folder, [draft / NAME])


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _lines(entries: Iterable[Entry]) -> bytes:
    # The line break comes first, so that a torn line does not spoil the next.
    return "".join(f"\n{json.dumps(entry)}" for entry in entries).encode()
