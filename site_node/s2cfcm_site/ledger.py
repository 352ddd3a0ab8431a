"""What a site remembers from run to run: its secret, its privacy loss, and the tables that it has answered from."""

import secrets
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import numpy as np

from s2cfcm_common.errors import InputError, RunError
from s2cfcm_common.storage import Archive, whole_file, write_private
from s2cfcm_site import fingerprints
from s2cfcm_site.tables import Table

FILE = "ledger.npz"
SECRET_FILE = "noise.secret"
ARCHIVE = Archive("ledger", format=2, remedy="Restore it. Deleting it would forget the privacy loss of earlier runs.")

_MAX_ANSWERED = 8192  # a question that has been forgotten is charged again, which errs on the safe side
_SECONDS_BETWEEN_SAVES = 1.0


class Ledger:
    """Kept in a file if it has a `path`. `secret` keys the site's noise and masks, and nobody else ever holds it."""

    def __init__(self, secret: bytes, path: Path | None = None) -> None:
        self.secret = secret
        self.path = path
        self.losses: dict[str, float] = {}  # μ², by run
        self.unaccounted = 0  # tables that a release without noise answered from
        self.unbudgeted: set[str] = set()  # runs that had no budget, so that their loss is not all counted
        self.ring = b""  # a digest of the last ring whose signatures were checked, with its run
        self.tables = np.zeros(0, fingerprints.SKETCH)
        self.subgroups: set[tuple[int, int]] = set()  # keyed digests: of a table, and of a subgroup of it
        self._answered: dict[int, None] = {}
        self._due = 0.0

    @classmethod
    def open(cls, folder: Path, previous: Path | None = None) -> Self:
        """The ledger in `folder`. It takes over the losses in a `previous` folder, and its secret if there is none."""
        from s2cfcm_common.identity import read_credential  # slow to import, and only a deployed site needs it

        earlier = cls.open(previous) if previous else None
        if not (folder / SECRET_FILE).exists():
            secret = earlier.secret if earlier else secrets.token_bytes(32)
            with whole_file(folder / SECRET_FILE) as draft:
                write_private(draft, secret.hex().encode())
        ledger = cls(read_credential(folder / SECRET_FILE, "secret of this site's own", _parse_secret), folder / FILE)
        if (folder / FILE).exists():
            ledger._load(folder / FILE)
        if earlier:
            ledger._merge(earlier)
        return ledger

    @property
    def loss(self) -> float:
        return sum(self.losses.values())

    def unpaid(self, questions: Mapping[bytes, float]) -> float:
        """The loss that these questions would add. One that was asked before gets the same answer, and adds none."""
        return sum(loss for key, loss in questions.items() if _short(key) not in self._answered)

    def charge(self, run: str, questions: Mapping[bytes, float], durably: bool) -> None:
        """Record questions by the keys of their noise. If `durably`, they are on the disk when this returns."""
        self.losses[run] = self.losses.get(run, 0.0) + self.unpaid(questions)
        self._answered |= dict.fromkeys(map(_short, questions))
        if len(self._answered) > _MAX_ANSWERED:
            self._answered = dict.fromkeys(list(self._answered)[-_MAX_ANSWERED // 2 :])
        if durably or time.monotonic() >= self._due:
            self.save()

    def record_unbudgeted(self, run: str) -> None:
        self.unbudgeted.add(run)
        self.charge(run, {}, durably=True)

    def admit(self, table: Table, min_change: float) -> None:
        """Record a table, unless it differs from an earlier one in fewer than `min_change` objects."""
        entry = fingerprints.sketch(table)
        if (self.tables == entry).any():
            return
        if any(0 < changed < min_change for other in self.tables for changed in fingerprints.changes(entry, other)):
            raise RunError(
                f"Its table has changed in fewer than {min_change:g} objects since an earlier run, which its "
                "policy.min_change forbids. At the site, restore the table, wait for more changes, or set that to 0."
            )
        self.tables = np.append(self.tables, entry)
        self.save()

    def admit_subgroup(self, table: bytes, subgroup: bytes, limit: int) -> None:
        """Record a subgroup, unless its table has had `limit` others. The refusal depends on no cell."""
        entry = _short(table), _short(subgroup)
        if entry in self.subgroups:
            return
        if sum(earlier == entry[0] for earlier, _ in self.subgroups) >= limit:
            raise InputError(
                f"This site answers for {limit} different subgroups, or ways of joining levels, of one table (its "
                "policy.max_subgroups), and this would be another. Use an earlier one, or ask the site to raise it."
            )
        self.subgroups.add(entry)
        self.save()

    def save(self) -> None:
        if not self.path:
            return
        with _naming_no_path():
            ARCHIVE.write(
                self.path,
                tables=self.tables,
                unaccounted=self.unaccounted,
                unbudgeted=np.array(sorted(self.unbudgeted), str),
                ring=np.frombuffer(self.ring, np.uint8),
                runs=np.array(list(self.losses), str),
                losses=np.array(list(self.losses.values()), np.float64),
                subgroups=np.array(sorted(self.subgroups), np.uint64).reshape(-1, 2),
                answered=np.array(list(self._answered), np.uint64),
            )
        self._due = time.monotonic() + _SECONDS_BETWEEN_SAVES

    def _merge(self, other: Self) -> None:
        for run, loss in other.losses.items():
            self.losses[run] = max(self.losses.get(run, 0.0), loss)
        self.unaccounted = max(self.unaccounted, other.unaccounted)
        self.unbudgeted |= other.unbudgeted
        self.ring = other.ring
        self.subgroups |= other.subgroups
        self._answered |= other._answered
        is_new = np.array([not (self.tables == entry).any() for entry in other.tables], bool)
        self.tables = np.append(self.tables, other.tables[is_new])
        self.save()

    def _load(self, path: Path) -> None:
        with ARCHIVE.reading(path) as saved:
            self.tables = saved["tables"].astype(fingerprints.SKETCH, casting="no")
            if saved["format"] == 1:
                self.unaccounted = len(self.tables)
                return
            self.unaccounted = int(saved["unaccounted"])
            self.unbudgeted = set(saved["unbudgeted"].tolist())
            self.ring = saved["ring"].tobytes()
            self.losses = dict(zip(saved["runs"].tolist(), saved["losses"].tolist(), strict=True))
            self.subgroups = set(map(tuple, saved["subgroups"].tolist())) if "subgroups" in saved else set()
            self._answered = dict.fromkeys(saved["answered"].tolist())


@contextmanager
def _naming_no_path() -> Iterator[None]:
    """Replace an error that names a path, since errors reach the coordinator."""
    try:
        yield
    except (InputError, RunError) as error:
        raise RunError(f"This site cannot write its {FILE}, so it sends nothing. Free some space there.") from error


def _parse_secret(content: bytes) -> bytes:
    if len(secret := bytes.fromhex(content.decode())) != 32:
        raise ValueError("not a whole secret")
    return secret


def _short(key: bytes) -> int:
    return int.from_bytes(key[:8])
