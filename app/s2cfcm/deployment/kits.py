"""Kits: for each party, a folder with its settings and credentials."""

import json
import secrets
import shutil
import textwrap
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from s2cfcm.deployment.authority import (
    Authority,
    is_adopted,
    new_key,
    remember_revocations,
    requested_key,
    revocations,
    signing_request,
    write_key,
)
from s2cfcm.deployment.files import FILES
from s2cfcm_common.errors import InputError
from s2cfcm_common.identity import read_certificates, read_key
from s2cfcm_common.settings.deployment import AnalystSettings, CoordinatorSettings, Holder, SiteSettings
from s2cfcm_common.settings.experiment import SiteEntry, TableMethod
from s2cfcm_common.settings.loading import dump, load, validate
from s2cfcm_common.storage import whole_file, whole_files, write_private
from s2cfcm_coordinator.plan import Plan

FORMAT = 1
COORDINATOR = "coordinator"
ANALYST = "analyst"  # the first one's name, and its kit's


@dataclass(frozen=True)
class Provisioned:
    """What `provision` was told, kept for the kits that are made later."""

    address: str
    hosts: list[str]
    schema: dict[str, Any]
    policy: dict[str, Any]
    format: int = FORMAT


@dataclass(frozen=True)
class Kits:
    """The folder that `provision` makes."""

    folder: Path
    federation: Provisioned

    @classmethod
    def found(cls, folder: Path, federation: Provisioned, own_authority: tuple[Path, Path] | None) -> Self:
        authority = Authority.found(folder / "authority", own_authority, hosts=federation.hosts).folder
        write_private(authority / "id.secret", secrets.token_hex(32).encode())
        (authority / "federation.json").write_text(json.dumps(asdict(federation), indent=1), encoding="utf-8")
        return cls(folder, federation)

    @classmethod
    def open(cls, folder: Path) -> Self:
        path = folder / "authority" / "federation.json"
        if not path.exists():
            raise InputError(f"{folder}: holds no authority. Name the folder that `s2cfcm provision` made.")
        try:
            record = json.loads(path.read_bytes())
            if record["format"] <= FORMAT:
                return cls(folder, Provisioned(**record))
        except (ValueError, TypeError, KeyError):
            raise InputError(f"{path}: is damaged. Restore it, or provision again.") from None
        raise InputError(f"{path}: was saved by a newer s2cfcm. Upgrade to open it.")

    @property
    def authority(self) -> Authority:
        return Authority.open(self.folder / "authority")

    def add(self, name: str, data: Path | None, request: Path | None, days: int) -> Path:
        """Make a kit for a new site, and add the site to the coordinator's file."""
        _require_site_name(name)
        if name.casefold() in map(str.casefold, self._roster()):
            raise InputError(f"There is already a site named {name!r}. Choose another name, or renew it.")
        if isinstance(self._coordinator().model.peers, list):
            raise InputError("model.peers in coordinator.yaml is a matrix with no row for a new site. Give it by name.")
        table = data.absolute() if data else Path("data.csv")
        method = validate(
            self._coordinator().essentials() | {"schema": self.federation.schema}, TableMethod, "The kits"
        )
        schema = method.for_reading(method.table_schema).model_dump(mode="json", exclude_defaults=True)
        kit = self.make_site_kit(name, table, schema, _requested(name, request), days)
        self._set_roster([*self._roster(), name])
        return kit

    def add_analyst(self, name: str, request: Path | None, days: int) -> Path:
        """Make a kit that may submit runs. The coordinator needs no word of it, since its certificate says so."""
        _require_site_name(name)
        if name.casefold() in map(str.casefold, self.analysts()):
            raise InputError(f"There is already an analyst named {name!r}. Choose another name, or renew it.")
        self._certify(name, _requested(name, request), days, analyst=True)
        settings = {"coordinator": self.federation.address, "schema": self.federation.schema}
        _write_settings(self.analyst_kit(name), AnalystSettings, settings)
        return self.analyst_kit(name)

    def analysts(self) -> list[str]:
        """Those whose kits are here, and are not revoked."""
        kits = [self.analyst_kit(ANALYST), *sorted(self.folder.glob("analysts/*"))]
        return [kit.name for kit in kits if (kit / "certificate.pem").exists() and self._unrevoked_key(kit)]

    def analyst_kit(self, name: str) -> Path:
        return self.folder / ANALYST if name == ANALYST else self.folder / "analysts" / name

    def is_analyst(self, name: str) -> bool:
        """Whether only an analyst has ever had this name."""
        _require_site_name(name)
        return self.authority.has_issued(name, analyst=True) and not self.authority.has_issued(name, analyst=False)

    def renew(self, name: str | None, request: Path | None, days: int, analyst: bool = False) -> Path:
        """A new certificate for a site, an analyst or the coordinator. The old one stays valid until it expires.

        With no request, a kit that holds its key gets a new one, and a party that keeps its own key keeps it.
        """
        role, names = ("analyst", self.analysts()) if analyst else ("site", self._roster())
        if name is not None and name not in names:
            raise InputError(f"There is no {role} named {name!r}. The {role}s are {', '.join(names) or 'none'}.")
        kit = self._kit(name, analyst)
        public_key = _requested(name or COORDINATOR, request)
        if not public_key and (kit / "certificate.pem").exists() and not (kit / "private.key").exists():
            public_key = self._unrevoked_key(kit)
        self._certify(name, public_key, days, analyst)
        return kit

    def revoke(self, name: str, analyst: bool = False) -> Path:
        """Revoke a site's or an analyst's certificates, and take a site out of the coordinator's file."""
        _require_site_name(name)
        self.authority.revoke(name, analyst)
        self._hand_over_revocations()
        if not analyst:
            self._set_roster([site for site in self._roster() if site != name] or self._roster())
        return self._kit(None)

    def reissue(self, own_authority: tuple[Path, Path] | None, request: Path | None, days: int) -> list[str]:
        """Replace the authority and the coordinator's key, which voids every certificate. Returns the sites.

        gRPC shows a site nothing of the coordinator's certificate, so no revocation list could do this.
        Sites keep their keys, so nothing that they must be sent is secret. If this is cut short, it can be repeated.
        """
        folder = self.folder / "authority"
        if own_authority is None and is_adopted(folder):
            raise InputError(f"{self.folder}: was signed by your own authority. Name a new one with --authority.")
        trusted = read_certificates(self._kit(None) / "authority.pem")[0]
        if own_authority and read_key(own_authority[1]).public_key() == trusted.public_key():
            raise InputError(
                f"{own_authority[1]}: signed the certificates that are to be voided. Name a new authority."
            )
        coordinators_key = _requested(COORDINATOR, request)
        keys = {site: key for site in self._roster() if (key := self._unrevoked_key(self._kit(site)))}
        analysts = {name: self._unrevoked_key(self.analyst_kit(name)) for name in self.analysts()}
        Authority.found(folder, own_authority, list(revocations(folder).values()), self.federation.hosts)
        for analyst, key in analysts.items():
            self._certify(analyst, key, days, analyst=True)
        for site, key in keys.items():
            self._certify(site, key, days)
        self._hand_over_revocations()
        self._certify(None, coordinators_key, days)
        return list(keys)

    def make_coordinator_kit(self, settings: Mapping[str, Any], days: int) -> None:
        self._certify(None, None, days)
        self._hand_over_revocations()
        _write_settings(self._kit(None), CoordinatorSettings, settings)

    def make_site_kit(self, name: str, data: Path, schema: dict[str, Any], public_key: Any, days: int) -> Path:
        kit = self._kit(name)
        self._certify(name, public_key, days)
        with whole_file(kit / "id.secret") as draft:
            write_private(draft, (self.folder / "authority" / "id.secret").read_bytes())
        settings = {
            "data": str(data),
            "schema": schema,
            "coordinator": self.federation.address,
            "policy": self.federation.policy,
        }
        _write_settings(kit, SiteSettings, settings)
        return kit

    def _kit(self, name: str | None, analyst: bool = False) -> Path:
        if name is None:
            return self.folder / COORDINATOR
        return self.analyst_kit(name) if analyst else self.folder / "sites" / name

    def _unrevoked_key(self, kit: Path) -> Any:
        last = read_certificates(kit / "certificate.pem")[0]
        revoked = last.serial_number in revocations(self.folder / "authority")
        return None if revoked else last.public_key()

    def _hand_over_revocations(self) -> None:
        path = self._kit(None) / "revoked.pem"
        with suppress(InputError):  # a missing or damaged file has nothing to lose
            remember_revocations(path)  # its owner may have added other authorities' lists
        with whole_file(path) as draft:
            shutil.copyfile(self.folder / "authority" / "revoked.pem", draft)
        remember_revocations(path)

    def _coordinator(self) -> CoordinatorSettings:
        return load(self._kit(None) / FILES[CoordinatorSettings], CoordinatorSettings)

    def _roster(self) -> list[str]:
        return self._coordinator().sites

    def _set_roster(self, sites: list[str]) -> None:
        kit = self._kit(None)
        before = self._coordinator()
        settings = before.model_dump(exclude_unset=True)
        if before.model.peers:
            settings["model"]["peers"] = Plan(before, tuple(before.sites)).among(tuple(sites)).method.model.peers
        if before.quorum:
            settings["quorum"] = min(before.quorum, len(sites))
        portable = {key: _within(value, kit) if isinstance(value, Path) else value for key, value in settings.items()}
        _write_settings(kit, CoordinatorSettings, portable | {"sites": sites})

    def _certify(self, name: str | None, public_key: Any, days: int, analyst: bool = False) -> None:
        """With no public key, the kit gets a new private one."""
        authority = self.authority
        key = new_key()
        hosts = self.federation.hosts if name is None else ()
        certificate = authority.issue(name or COORDINATOR, public_key or key.public_key(), days, hosts, analyst)
        kit = self._kit(name, analyst)
        kit.mkdir(mode=0o700, parents=True, exist_ok=True)
        with whole_files(kit) as draft:
            if not public_key:
                write_key(draft / "private.key", key)
            (draft / "certificate.pem").write_bytes(certificate)
            shutil.copyfile(authority.folder / "authority.pem", draft / "authority.pem")
        old = kit / "private.key"
        if public_key and old.exists() and read_key(old).public_key() != public_key:
            old.unlink()  # it would replace the party's own


def request_certificate(name: str, out: Path) -> Path:
    """At a site: make a key that never leaves, and a signing request to send."""
    _require_site_name(name)
    if (out / "private.key").exists():
        raise InputError(f"{out} already holds a private key. Name another folder.")
    key = new_key()
    request = signing_request(name, key)
    write_key(out / "private.key", key)
    with whole_file(out / "request.pem") as draft:
        draft.write_bytes(request)
    return out / "request.pem"


def _require_site_name(name: str) -> None:
    validate({"name": name, "data": "."}, SiteEntry, "The site")


def _requested(name: str, request: Path | None) -> Any:
    if request is None:
        return None
    claimed, public_key = requested_key(request)
    if claimed != name:
        raise InputError(f"{request}: asks for the name {claimed!r}, not {name!r}. Check whose request it is.")
    return public_key


def _within(path: Path, folder: Path) -> str:
    return str(path.relative_to(folder.absolute()) if path.is_relative_to(folder.absolute()) else path)


def _write_settings(kit: Path, kind: type[Holder], settings: Mapping[str, Any]) -> None:
    """YAML in which each key comes under its own explanation."""
    about = kind.meanings()
    blocks = (
        textwrap.fill(" ".join(about.get(key, key).split()), 100, initial_indent="# ", subsequent_indent="# ")
        + "\n"
        + dump({key: value})
        for key, value in settings.items()
    )
    with whole_file(kit / FILES[kind]) as draft:
        draft.write_text("\n".join(blocks), encoding="utf-8")
