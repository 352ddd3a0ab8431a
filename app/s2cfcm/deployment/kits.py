"""Kits: for each party, a folder with its settings and credentials."""

import json
import shutil
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from s2cfcm.deployment.authority import Authority, new_key, requested_key, signing_request, write_key
from s2cfcm_common.errors import InputError
from s2cfcm_common.identity import read_certificates, read_key
from s2cfcm_common.settings.addresses import split_address
from s2cfcm_common.settings.deployment import CoordinatorSettings, SiteSettings, is_loopback
from s2cfcm_common.settings.experiment import Experiment, SiteEntry
from s2cfcm_common.settings.loading import Document, dump, load, validate
from s2cfcm_common.settings.study import ABOUT_TRIALS
from s2cfcm_common.storage import whole_file, whole_files, whole_folder, write_private
from s2cfcm_coordinator.collaboration import links
from s2cfcm_coordinator.plan import Plan

COORDINATOR = "coordinator"


@dataclass(frozen=True)
class Kits:
    """The folder that `provision` makes."""

    folder: Path
    authority: Authority

    @classmethod
    def open(cls, folder: Path) -> "Kits":
        if not (folder / "authority" / "federation.json").exists():
            raise InputError(f"{folder}: holds no authority. Name the folder that `s2cfcm provision` made.")
        return cls(folder, Authority.open(folder / "authority"))

    @property
    def _federation(self) -> dict[str, Any]:
        federation: dict[str, Any] = json.loads((self.authority.folder / "federation.json").read_text())
        return federation

    def add(self, name: str, data: Path, request: Path | None, days: int) -> Path:
        """Make a kit for a new site, and add the site to the coordinator's file."""
        _require_site_name(name)
        if name.casefold() in map(str.casefold, self._roster()):
            raise InputError(f"There is already a site named {name!r}. Choose another name, or renew it.")
        if isinstance(self._coordinator().model.peers, list):
            raise InputError("model.peers in coordinator.yaml is a matrix with no row for a new site. Give it by name.")
        public_key = _requested(name, request)
        kit = self._make_site_kit(name, data.absolute(), self._federation["schema"], public_key, days)
        self._set_roster([*self._roster(), name])
        return kit

    def renew(self, name: str | None, request: Path | None, days: int) -> Path:
        """A new certificate for a site, or for the coordinator. The old one stays valid until it expires.

        With no request, a kit that holds its key gets a new one, and a party that keeps its own key keeps it.
        """
        if name is not None and name not in self._roster():
            raise InputError(f"There is no site named {name!r}. The sites are {', '.join(self._roster())}.")
        kit = self.folder / COORDINATOR if name is None else self.folder / "sites" / name
        self._certify(kit, name, _requested(name or COORDINATOR, request) or self._key_kept_apart(kit), days)
        return kit

    def revoke(self, name: str) -> Path:
        """Revoke a site's certificates, and take the site out of the coordinator's file."""
        _require_site_name(name)
        self.authority.revoke(name)
        with whole_file(self.folder / COORDINATOR / "revoked.pem") as draft:
            shutil.copyfile(self.authority.folder / "revoked.pem", draft)
        self._set_roster([site for site in self._roster() if site != name] or self._roster())
        return self.folder / COORDINATOR

    def _key_kept_apart(self, kit: Path) -> Any:
        if (kit / "private.key").exists() or not (kit / "certificate.pem").exists():
            return None
        last = read_certificates(kit / "certificate.pem")[0]
        revoked = self.authority.revocations().get_revoked_certificate_by_serial_number(last.serial_number)
        return None if revoked else last.public_key()

    def _coordinator(self) -> CoordinatorSettings:
        return load(self.folder / COORDINATOR / "coordinator.yaml", CoordinatorSettings)

    def _roster(self) -> list[str]:
        return self._coordinator().sites

    def _set_roster(self, sites: list[str]) -> None:
        path = self.folder / COORDINATOR / "coordinator.yaml"
        before = self._coordinator()
        settings = before.model_dump(exclude_unset=True)
        if before.model.peers:
            settings["model"]["peers"] = Plan(before, tuple(before.sites)).among(tuple(sites)).method.model.peers
        if before.quorum:
            settings["quorum"] = min(before.quorum, len(sites))
        own = {
            key: _within(value, path.parent) if isinstance(value, Path) else value for key, value in settings.items()
        }
        _write_settings(path, CoordinatorSettings, own | {"sites": sites})

    def _make_site_kit(self, name: str, data: Path, schema: dict[str, Any], public_key: Any, days: int) -> Path:
        kit, federation = self.folder / "sites" / name, self._federation
        self._certify(kit, name, public_key, days)
        with whole_file(kit / "id.secret") as draft:
            write_private(draft, (self.authority.folder / "id.secret").read_bytes())
        settings = {
            "data": str(data),
            "schema": schema,
            "coordinator": federation["address"],
            "policy": federation["policy"],
        }
        _write_settings(kit / "site.yaml", SiteSettings, settings)
        return kit

    def _certify(self, kit: Path, site: str | None, public_key: Any, days: int) -> None:
        kit.mkdir(mode=0o700, parents=True, exist_ok=True)
        key, hosts = new_key(), self._federation["hosts"] if site is None else ()
        certificate = self.authority.issue(site or COORDINATOR, public_key or key.public_key(), days, hosts)
        with whole_files(kit) as draft:
            if not public_key:
                write_key(draft / "private.key", key)
            (draft / "certificate.pem").write_bytes(certificate)
            shutil.copyfile(self.authority.folder / "authority.pem", draft / "authority.pem")
        if public_key and (old := kit / "private.key").exists() and read_key(old).public_key() != public_key:
            old.unlink()  # it would replace the party's own


def read_experiment(path: Path, overrides: Sequence[str]) -> Experiment:
    """An experiment's one federation. Its tables need not be on this machine."""
    document = Document.read(path).override(overrides)
    if "split" in document.data:
        raise InputError(f"{path}: a deployment needs `sites`, not a `split`. List each site's name and data.")
    document.data = {key: value for key, value in document.data.items() if key not in ABOUT_TRIALS}
    return document.validate(Experiment, path.parent)


def provision(
    experiment: Experiment,
    address: str,
    out: Path,
    days: int,
    other_hosts: Sequence[str] = (),
    requests: Sequence[Path] = (),
    own_authority: tuple[Path, Path] | None = None,
) -> None:
    """Make the authority and every party's kit. A site that sent a signing request gets no key."""
    try:
        (host, port), names = split_address(address), [site.name for site in experiment.sites]
        for other in other_hosts:
            split_address(f"[{other}]:1" if ":" in other else f"{other}:1")
    except ValueError as error:
        raise InputError(f"--address {address}, or an --also: {error}.") from None
    if host in ("0.0.0.0", "::"):
        raise InputError(f"--address {address}: sites cannot dial this. Give the name or address that they will use.")
    public_keys = dict(map(requested_key, requests))
    if strangers := public_keys.keys() - set(names):
        raise InputError(f"A signing request is for {min(strangers)!r}, which is not one of the experiment's sites.")
    if any(out.glob("[!.]*")):
        raise InputError(f"{out} is not empty. Name a new folder; to change these kits, use `s2cfcm kit`.")
    links(Plan(experiment, tuple(names)))
    policy = {"min_support": experiment.model.min_support, "layouts": [experiment.layout]}
    with whole_folder(out) as folder:
        kits = Kits(folder, Authority.found(folder / "authority", own_authority))
        federation = {
            "address": address,
            "hosts": list(dict.fromkeys([host, *other_hosts, "localhost", "127.0.0.1"])),
            "schema": experiment.table_schema.model_dump(mode="json", exclude_defaults=True),
            "policy": policy | {"max_rounds": max(2000, 10 * experiment.max_rounds)},
        }
        (kits.authority.folder / "federation.json").write_text(json.dumps(federation, indent=1))
        kits._certify(folder / COORDINATOR, None, None, days)
        shutil.copyfile(kits.authority.folder / "revoked.pem", folder / COORDINATOR / "revoked.pem")
        listen = address if is_loopback(address) else f"0.0.0.0:{port}"
        settings = {"listen": listen, "sites": names, "deadline": 600} | experiment.essentials()
        _write_settings(folder / COORDINATOR / "coordinator.yaml", CoordinatorSettings, settings)
        for site in experiment.sites:
            data, schema = experiment.source_of(site)
            keys = schema.model_dump(mode="json", exclude_defaults=True)
            kits._make_site_kit(site.name, data, keys, public_keys.get(site.name), days)


def request_certificate(name: str, out: Path) -> Path:
    """At a site: make a key that never leaves, and a signing request to send."""
    _require_site_name(name)
    if (out / "private.key").exists():
        raise InputError(f"{out} already holds a private key. Name another folder.")
    request = signing_request(name, key := new_key())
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


def _write_settings(path: Path, kind: type[BaseModel], settings: Mapping[str, Any]) -> None:
    """YAML in which each key comes under its own explanation."""
    about = {field.alias or name: field.description for name, field in kind.model_fields.items()}
    blocks = (
        textwrap.fill(about[key] or key, 100, initial_indent="# ", subsequent_indent="# ") + "\n" + dump({key: value})
        for key, value in settings.items()
    )
    with whole_file(path) as draft:
        draft.write_text("\n".join(blocks), encoding="utf-8")
