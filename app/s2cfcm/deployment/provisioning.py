"""`s2cfcm provision`: from an experiment to a federation's first kits."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from s2cfcm.deployment.authority import LOOPBACK, requested_key
from s2cfcm.deployment.kits import ANALYST, Kits, Provisioned
from s2cfcm_common.errors import InputError
from s2cfcm_common.names import caseless
from s2cfcm_common.settings.addresses import split_address
from s2cfcm_common.settings.deployment import is_loopback
from s2cfcm_common.settings.experiment import Experiment
from s2cfcm_common.settings.loading import Document
from s2cfcm_common.settings.policy import Policy
from s2cfcm_common.settings.study import ABOUT_TRIALS
from s2cfcm_common.storage import locked, whole_files
from s2cfcm_coordinator.graph import Graph
from s2cfcm_coordinator.plan import Plan

_REQUESTS_A_ROUND = 10  # `max_rounds` bounds each stage, and a site counts the requests of all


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
) -> datetime | None:
    """Make the authority and every party's kit. A site that sent a signing request gets no key.

    Returns the authority's end, if that cuts the certificates short.
    """
    hosts = _hosts(address, other_hosts)
    names = [site.name for site in experiment.sites]
    public_keys = dict(map(requested_key, requests))
    if strangers := public_keys.keys() - set(names):
        raise InputError(f"A signing request is for {min(strangers)!r}, which is not one of the experiment's sites.")
    Graph.of(Plan(experiment, tuple(names)))
    policy = {
        "min_support": experiment.model.min_support,
        "noise": experiment.model.noise,
        "layouts": [experiment.layout],
        "max_rounds": max(Policy().max_rounds, _REQUESTS_A_ROUND * experiment.max_rounds),
    }
    if experiment.layout == "columns":
        policy["max_readable"] = experiment.model.max_readable
    if only_described := _only_described(experiment):
        policy["describe"] = only_described
    shared_schema = experiment.table_schema.model_dump(mode="json", exclude_defaults=True)
    listen = address if is_loopback(address) else f"0.0.0.0:{split_address(address)[1]}"
    with _new_folder(out) as folder:
        kits = Kits.found(folder, Provisioned(address, hosts, shared_schema, policy), own_authority)
        kits.make_coordinator_kit({"listen": listen, "sites": names, "deadline": 600} | experiment.essentials(), days)
        for site in experiment.sites:
            data, schema = experiment.source_of(site)
            keys = schema.model_dump(mode="json", exclude_defaults=True)
            kits.make_site_kit(site.name, data, keys, public_keys.get(site.name), days)
        kits.add_analyst(ANALYST, None, days)
        end = kits.authority.certificate.not_valid_after_utc
    return end if (end - datetime.now(UTC)).days + 1 < days else None


def _only_described(experiment: Experiment) -> list[str]:
    """The outcomes, and described columns that the schema ignores. No later job should cluster on those by default."""
    schemas = [experiment.table_schema, *(site.table_schema for site in experiment.sites)]
    ignored = {caseless(name) for schema in schemas for name in schema.ignore}
    return [name for name in experiment.described if name not in experiment.describe or caseless(name) in ignored]


@contextmanager
def _new_folder(out: Path) -> Iterator[Path]:
    """Kits get no manifest: they are not results, so no --overwrite may remove them."""
    with locked(out):
        if any(out.glob("[!.]*")):
            raise InputError(f"{out} is not empty. Name a new folder; to change these kits, use `s2cfcm kit`.")
        with whole_files(out) as draft:
            yield draft


def _hosts(address: str, others: Sequence[str]) -> list[str]:
    """The names that the coordinator's certificate is to hold."""
    try:
        host = split_address(address)[0]
        for other in others:
            split_address(f"[{other}]:1" if ":" in other else f"{other}:1")
    except ValueError as error:
        raise InputError(f"--address {address}, or an --also: {error}.") from None
    if host in ("0.0.0.0", "::"):
        raise InputError(f"--address {address}: sites cannot dial this. Give the name or address that they will use.")
    return list(dict.fromkeys([host, *others, *LOOPBACK]))
