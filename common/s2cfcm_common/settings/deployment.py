"""The files of a deployment: `coordinator.yaml`, `site.yaml` and `analyst.yaml`."""

import ipaddress
from pathlib import Path
from typing import Annotated, ClassVar, Self, TypeAlias

from pydantic import ConfigDict, Field, PositiveFloat, PositiveInt, model_validator

from s2cfcm_common.settings.addresses import Address, split_address
from s2cfcm_common.settings.base import Settings
from s2cfcm_common.settings.experiment import SiteName, TableSettings
from s2cfcm_common.settings.loading import FilePath
from s2cfcm_common.settings.method import MAX_SITES, Method
from s2cfcm_common.settings.policy import Policy
from s2cfcm_common.settings.schema import Schema
from s2cfcm_common.settings.services import ServicesSetting

LAST_FOLDER = ".last-out"  # beside a site's settings; it names the site's latest --out folder


def last_folder(file: Path) -> Path | None:
    """The --out folder that the site with this settings file last ran with, if a note of it can be read."""
    try:
        return Path(file.with_name(LAST_FOLDER).read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return None


def is_loopback(address: str) -> bool:
    host = split_address(address)[0]
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


Proxy: TypeAlias = Annotated[str, Field(pattern="^http://")]


class Holder(Settings):
    """The files that hold a party's credentials."""

    model_config = ConfigDict(validate_default=True)

    authority: FilePath = Path("authority.pem")
    """The certificate of the authority that vouches for every party."""
    certificate: FilePath = Path("certificate.pem")
    """This party's certificate, followed by any intermediate ones."""
    key: FilePath = Path("private.key")
    """This party's private key."""


class Party(Holder):
    """What the coordinator's file and a site's have in common."""

    metrics: Address | None = None
    """Where to serve Prometheus metrics, such as 127.0.0.1:9470. They are counts and J, in plain HTTP."""
    max_message_mb: PositiveInt = 1024
    """The largest message accepted, in MiB. A `columns` run sends up to 4 bytes for each object and cluster."""


class CoordinatorSettings(Party, Method):
    @staticmethod
    def home_of(key: str) -> str | None:
        """The other file that an unknown key belongs in."""
        return "a site's site.yaml" if key == "schema" or key in SiteSettings.model_fields else None

    sites: Annotated[list[SiteName], Field(min_length=1, max_length=MAX_SITES)]
    """The sites to wait for, as their certificates name them. With `--serve`, those that analysts may choose from."""
    listen: Address
    """The address to bind, which need not be the one that sites dial."""
    revoked: FilePath = Path("revoked.pem")
    """One or more revocation lists, read again whenever the file changes. A revocation is never forgotten."""
    deadline: PositiveFloat = 600.0
    """How many seconds to wait for a site's reply, before stopping in a way that --resume can go on from."""
    quorum: PositiveInt | None = None
    """If set, the run starts again without sites that miss the deadline, so long as this many remain."""

    @model_validator(mode="after")
    def _sites_suffice(self) -> Self:
        if len(set(self.sites)) < len(self.sites):
            raise ValueError("`sites` names a site twice; keep one")
        if (self.quorum or 0) > len(self.sites):
            raise ValueError(f"`quorum` is more than the {len(self.sites)} sites; lower it")
        return self


class SiteSettings(Party, TableSettings):
    # Keys that limit what leaves a site. Left empty, they are refused rather than given their defaults.
    LIMITS: ClassVar[tuple[str, ...]] = (
        "features",
        "policy",
        "policy.approval",
        "policy.delta",
        "policy.describe",
        "policy.epsilon",
        "policy.layouts",
        "policy.max_readable",
        "policy.max_rounds",
        "policy.max_subgroups",
        "policy.min_change",
        "policy.min_subgroup",
        "policy.min_support",
        "policy.noise",
        "policy.subgroups",
        "schema",
        "schema.id",
        "schema.ignore",
        "schema.label",
        "schema.scales",
    )

    @staticmethod
    def home_of(key: str) -> str | None:
        """The other file that an unknown key belongs in."""
        return "coordinator.yaml, or an experiment" if key in CoordinatorSettings.model_fields else None

    coordinator: Address
    """The address to dial. It must be one that the coordinator's certificate names."""
    data: FilePath
    """This site's table. The coordinator never learns or chooses this path."""
    features: Annotated[list[str], Field(min_length=1)] | None = None
    """The only columns that may be used as features. By default, all that the schema does not ignore."""
    policy: Policy = Policy()
    """What may leave this site. The coordinator cannot loosen it."""
    services: ServicesSetting = None
    """Offers the toolbox to this site's own operators: `true`, a port on loopback, or HOST:PORT."""
    id_secret: FilePath = Path("id.secret")
    """Keys the hashes of ids. All sites hold the same one, and the coordinator must never have it."""
    dask: Annotated[str, Field(pattern=r"^(tcp|tls)://\S+:[0-9]{1,5}$")] | None = None
    """The Dask scheduler for the rows layout's passes, such as tls://dask:8786. Its workers see the table."""
    proxy: Proxy | None = None
    """An HTTP proxy, such as http://proxy.example.org:3128. By default `https_proxy` or `HTTPS_PROXY`, unless the
    coordinator is on loopback or in `no_proxy`."""


class AnalystSettings(Holder):
    coordinator: Address
    """The address to dial. It must be one that the coordinator's certificate names."""
    proxy: Proxy | None = None
    """An HTTP proxy, as for a site."""
    table_schema: Schema = Field(Schema(), alias="schema")
    """How the sites' kits were told to read their tables. A submitted experiment may repeat this, but not change it."""
