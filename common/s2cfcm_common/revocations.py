"""Every revocation list that a file has held, so that an older list cannot take a revocation back."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from s2cfcm_common.errors import InputError, S2CFCMError
from s2cfcm_common.identity import issued_by, read_revocation_lists, signed_by
from s2cfcm_common.storage import whole_file

_MIN_RANDOM_SERIAL_BITS = 64


class Revocations:
    """The lists that have been seen at `path`.

    Copies are kept in a folder beside it or, if that is read-only, in the user's state folder. Each is named by its
    hash, so neither another process nor an older copy of the folder can replace one. Signatures are checked on use,
    since an intermediate authority may be known only from a caller's chain.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._folders = (path.with_name(f"{path.stem}.seen"), _state_folder(path))
        self._lists: dict[str, x509.CertificateRevocationList] = {}
        for folder in self._folders:
            if os.path.isdir(folder):  # noqa: PTH112, as pathlib raises where a parent is closed to this user
                for copy in _copies(folder):
                    self.add(read_revocation_lists(copy))
        self._saved = set(self._lists)

    def __len__(self) -> int:
        return len(serials_in(self._lists.values()))

    def add(self, lists: Iterable[x509.CertificateRevocationList]) -> None:
        self._lists |= {listed.fingerprint(hashes.SHA256()).hex(): listed for listed in lists}

    def save(self) -> None:
        """Keep a copy of each new list that revokes anything."""
        for name, listed in self._lists.items():
            if name not in self._saved and len(listed):
                self._write(f"{name}.pem", listed.public_bytes(serialization.Encoding.PEM))
                self._saved.add(name)

    def entries(self, authority: x509.Certificate) -> dict[int, x509.RevokedCertificate]:
        """What an authority has revoked, by serial number."""
        own = (listed for listed in self._lists.values() if signed_by(listed, authority))
        return {entry.serial_number: entry for listed in own for entry in listed}

    def first_revoked(self, chain: Sequence[x509.Certificate]) -> x509.Certificate | None:
        """The first certificate that its issuer has revoked, in a chain that holds the issuers too."""
        for certificate in chain:
            serial = certificate.serial_number
            # A counted serial number means nothing outside its issuer. A random one may be listed further up.
            random = serial.bit_length() >= _MIN_RANDOM_SERIAL_BITS
            for authority in chain:
                entitled = issued_by(certificate, authority) or (random and authority != chain[0])
                if entitled and serial in self.entries(authority):
                    return certificate
        return None

    def _write(self, name: str, content: bytes) -> None:
        for folder in self._folders:
            try:
                with whole_file(folder / name) as draft:
                    draft.write_bytes(content)
            except (S2CFCMError, OSError):
                continue
            return
        raise InputError(
            f"{self._path}: no copy can be kept in {self._folders[0]} or {self._folders[1]}, so an older list could "
            "undo it after a restart. Set XDG_STATE_HOME to a folder that can be written."
        )


def serials_in(lists: Iterable[x509.CertificateRevocationList]) -> set[int]:
    return {entry.serial_number for listed in lists for entry in listed}


def _copies(folder: Path) -> list[Path]:
    try:
        return [path for path in folder.iterdir() if path.suffix == ".pem" and not path.name.startswith(".")]
    except OSError as error:
        raise InputError(f"{folder}: cannot be read: {error.strerror}. It holds revocations; allow this.") from None


def _state_folder(path: Path) -> Path:
    home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111, which never raises
    place = hashlib.sha256(bytes(path.parent.resolve() / path.name)).hexdigest()[:16]
    return Path(home, "s2cfcm", "revocations", place)
