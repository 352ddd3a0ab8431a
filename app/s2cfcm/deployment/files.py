"""Reading a party's settings from its kit, and telling one party's file from another's."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from s2cfcm_common.errors import InputError
from s2cfcm_common.settings.deployment import CoordinatorSettings, Party, SiteSettings
from s2cfcm_common.settings.loading import Document, load

Kind = TypeVar("Kind", bound=Party)

FILES: dict[type[Party], str] = {SiteSettings: "site.yaml", CoordinatorSettings: "coordinator.yaml"}


def settings_file(path: Path) -> Path:
    """The file itself, or the one in a kit's folder."""
    return next((path / name for name in FILES.values() if path.is_dir() and (path / name).exists()), path)


def party_of(path: Path, overrides: Sequence[str]) -> type[Party] | None:
    """Whose file this is, going by its keys. None for an experiment."""
    keys = Document.read(path).override(overrides).data
    if "coordinator" in keys or ("data" in keys and "layout" not in keys):
        return SiteSettings
    return CoordinatorSettings if "listen" in keys else None


def load_party(path: Path, kind: type[Kind], overrides: Sequence[str] = ()) -> Kind:
    path = settings_file(path)
    found = party_of(path, overrides)
    if found and found is not kind:
        raise InputError(f"{path}: is a {FILES[found]}. This command needs a kit's {FILES[kind]}.")
    if not found and _is_experiment(path):
        raise InputError(
            f"{path}: is an experiment. This command needs a {FILES[kind]}, which `s2cfcm provision` makes."
        )
    return load(path, kind, overrides)


def _is_experiment(path: Path) -> bool:
    keys = Document.read(path).data
    sites = keys.get("sites")
    return "split" in keys or (isinstance(sites, list) and any(isinstance(site, dict) for site in sites))
