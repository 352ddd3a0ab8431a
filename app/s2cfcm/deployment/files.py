"""Reading a party's settings from its kit, and telling one party's file from another's."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from s2cfcm_common.errors import InputError
from s2cfcm_common.settings.deployment import (
    LAST_FOLDER,
    AnalystSettings,
    CoordinatorSettings,
    Holder,
    SiteSettings,
    last_folder,
)
from s2cfcm_common.settings.loading import Document, load

Kind = TypeVar("Kind", bound=Holder)

FILES: dict[type[Holder], str] = {
    SiteSettings: "site.yaml",
    CoordinatorSettings: "coordinator.yaml",
    AnalystSettings: "analyst.yaml",
}


def settings_file(path: Path) -> Path:
    """The file itself, or the one in a kit's folder."""
    return next((path / name for name in FILES.values() if path.is_dir() and (path / name).exists()), path)


def party_of(path: Path, overrides: Sequence[str]) -> type[Holder] | None:
    """Whose file this is, going by its keys. None for an experiment."""
    keys = Document.read(path).override(overrides).data
    if path.name == FILES[AnalystSettings]:
        return AnalystSettings
    if "listen" in keys and path.name == FILES[CoordinatorSettings]:  # even with a site's key in it
        return CoordinatorSettings
    if "coordinator" in keys or ("data" in keys and "layout" not in keys):
        return SiteSettings
    return CoordinatorSettings if "listen" in keys else None


def load_party(path: Path, kind: type[Kind], overrides: Sequence[str] = ()) -> Kind:
    path = settings_file(path)
    found = party_of(path, overrides)
    if found and found is not kind:
        raise InputError(f"{path}: is {_a(FILES[found])}. This command needs a kit's {FILES[kind]}.")
    if not found and _is_experiment(path):
        raise InputError(
            f"{path}: is an experiment. This command needs {_a(FILES[kind])}, which `s2cfcm provision` makes."
        )
    return load(path, kind, overrides)


def remember_folder(file: Path, out: Path) -> None:
    """Note a site's --out beside its file, for `status`, `approve` and its next start. A read-only kit keeps none."""
    with suppress(OSError):
        file.with_name(LAST_FOLDER).write_text(str(out.absolute()), encoding="utf-8")


def site_folder(kit: Path) -> Path:
    with suppress(OSError):  # the kit itself may be unreadable
        if folder := last_folder(settings_file(kit)):
            return folder
    raise InputError(f"{kit}: has no note of a site's folder. Give --out as `s2cfcm site` has it.")


def _a(name: str) -> str:
    return f"an {name}" if name.startswith("a") else f"a {name}"


def _is_experiment(path: Path) -> bool:
    keys = Document.read(path).data
    sites = keys.get("sites")
    return "split" in keys or (isinstance(sites, list) and any(isinstance(site, dict) for site in sites))
