"""Small federations: their tables, their kits, their parties, and the results that they must give."""

import hashlib
import json
import random
import socket
from contextlib import suppress
from functools import cache, cached_property
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import yaml

from deployment.relay import Relay
from s2cfcm.deployment.provisioning import provision
from s2cfcm.simulation.direct import DirectLink
from s2cfcm.simulation.running import simulate
from s2cfcm.summary import summarise, write_summary
from s2cfcm_common.settings.deployment import CoordinatorSettings, SiteSettings
from s2cfcm_common.settings.experiment import Experiment
from s2cfcm_common.settings.loading import load
from s2cfcm_common.settings.policy import Policy
from s2cfcm_common.storage.manifest import NAME as MANIFEST
from s2cfcm_coordinator.driver import State
from s2cfcm_coordinator.plan import Plan
from s2cfcm_coordinator.running import drive
from s2cfcm_site.ledger import SECRET_FILE, Ledger
from s2cfcm_site.signing import SimulatedSigner
from s2cfcm_site.site import Site
from s2cfcm_site.source import OnDisk

SITES = ("north", "east", "south")
ID_SECRET = b"5a" * 32  # the columns layout's decoys follow from it
METHODS = {
    "rows": {"layout": "rows"},
    "columns": {"layout": "columns"},
    "induced": {"layout": "rows", "method": "induced"},
}


def free_port():
    """One below the range that the system hands out, so that no outgoing connection takes it meanwhile."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", random.SystemRandom().randrange(15000, 30000))) as s:
            return s.getsockname()[1]


def write_experiment(folder, kind="rows", objects=240, **settings):
    """Three overlapping classes, a tenth of them labelled."""
    rng, sites = np.random.default_rng(0), []
    truth = rng.integers(3, size=objects)
    values = rng.normal(size=(3, 15))[truth] * 0.9 + rng.normal(size=(objects, 15))
    labels = [f"class {c}" if known else None for c, known in zip(truth, rng.random(objects) < 0.1, strict=True)]
    table = pl.DataFrame(values.round(4), [f"x{k}" for k in range(15)], orient="row")
    table = table.with_columns(id=pl.int_range(objects), label=pl.Series(labels))
    for place, name in enumerate(SITES):
        first = 5 * place if kind == "columns" else 0
        own = table.select("id", "label", *table.columns[first : first + 5])
        (own if kind == "columns" else own[place :: len(SITES)]).write_csv(folder / f"{name}.csv")
        sites.append({"name": name, "data": f"{name}.csv"})
    keys = METHODS[kind] | {"sites": sites, "clusters": 3} | settings
    (folder / "experiment.yaml").write_text(yaml.safe_dump(keys))
    return folder / "experiment.yaml"


def timeless(summary):
    """Also without counts of bytes, since signatures and certificates vary in length."""
    kept = {key: value for key, value in summary.items() if key not in ("run", "site", "bytes")}
    return kept | {
        "history": [entry | {"seconds": 0, "bytes": 0} for entry in summary["history"]],
        "traffic": {kind: traffic["messages"] for kind, traffic in summary["traffic"].items()},
    }


def results(out, sites):
    """All that must not depend on faults or transport. `sites` gives each site's folder."""
    found = {"summary": timeless(json.loads((out / "summary.json").read_bytes()))}
    for name, folder in sites.items():
        with np.load(folder / "model.npz") as model:
            found[name] = (folder / "memberships.csv").read_bytes(), {key: model[key].tobytes() for key in model}
    return found


def simulated_results(out):
    return results(out, {folder.name: folder for folder in (out / "sites").iterdir()})


@cache
def simulated(kind="rows"):
    """The results of an undisturbed simulation in one process."""
    with TemporaryDirectory() as name:
        experiment = load(write_experiment(Path(name), kind), Experiment)
        (out := Path(name) / "out").mkdir()
        write_summary(simulate(experiment, out, True, None), out)
        return simulated_results(out)


def noise_secret(site):
    """A real site draws its own. These are fixed, so that a test knows what a deployment must give."""
    return hashlib.sha256(site.encode()).digest()


def plant_secret(site, out):
    out.mkdir(parents=True, exist_ok=True)
    if not (out / SECRET_FILE).exists():
        (out / SECRET_FILE).write_text(noise_secret(site).hex())


@cache
def expected(kind="rows", sites=SITES, run="undisturbed", epsilon=None):
    """The results of an undisturbed run in one process, by sites with the same secrets as the deployed ones."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        experiment = load(write_experiment(folder, kind), Experiment, [f"model.epsilon={epsilon}"] if epsilon else [])
        members = {}
        for entry in (entry for entry in experiment.sites if entry.name in sites):
            storage = OnDisk(*experiment.source_of(entry), lambda _, entry=entry: folder / "sites" / entry.name)
            signer = SimulatedSigner(entry.name, b"shared")
            members[entry.name] = Site(
                storage, Policy(layouts=["rows", "columns"]), ID_SECRET, signer, Ledger(noise_secret(entry.name))
            )
        plan = Plan(experiment, sites)
        write_summary(summarise(plan, *drive(plan, DirectLink(members), state=State(run, sites))), folder)
        return simulated_results(folder)


class Deployment:
    def __init__(self, launcher, folder, kind="rows", host="127.0.0.1", **provisioning):
        folder.mkdir(exist_ok=True)
        self._launcher, self.folder, self.kind, self._logs = launcher, folder, kind, count()
        self.port, self.kits, self.out = free_port(), folder / "kits", folder / "results"
        self.address, self.experiment, self._relays = f"{host}:{self.port}", write_experiment(folder, kind), []
        provision(load(self.experiment, Experiment), self.address, self.kits, 365, **provisioning)
        for path in self.kits.rglob("id.secret"):
            path.write_bytes(ID_SECRET)

    def file(self, site=None):
        return self.kits / "sites" / site / "site.yaml" if site else self.kits / "coordinator" / "coordinator.yaml"

    def settings(self, site=None, **changes):
        return load(self.file(site), SiteSettings if site else CoordinatorSettings, _pairs(changes))

    def command(self, *arguments, prelude="", **changes):
        sets = [f"--set={pair}" for pair in _pairs(changes)]
        return self._launcher.start(self.folder / f"{next(self._logs)}.log", *arguments, *sets, prelude=prelude)

    def coordinator(self, *flags, **changes):
        return self.command("coordinator", self.file(), "--out", self.out, *flags, **changes)

    def site(self, name, once=True, **changes):
        with suppress(OSError):  # some tests put a file in the folder's place
            plant_secret(name, self.folder / name)
        return self.command("site", self.file(name), "--out", self.folder / name, *["--once"] * once, **changes)

    def sites(self, names=SITES, **changes):
        return {name: self.site(name, **changes) for name in names}

    def relay(self, **options):
        self._relays.append(Relay(self.port, **options))
        return self._relays[-1]

    def run_folder(self, site):
        return self.folder / site / json.loads((self.out / "summary.json").read_bytes())["run"]

    def results(self, sites=SITES):
        return results(self.out, {site: self.run_folder(site) for site in sites})

    @cached_property
    def expected(self):
        return expected(self.kind)

    def finishes(self, coordinator):
        coordinator.ends(0)
        assert self.results() == self.expected
        more = {"columns": {"table1.csv"}, "induced": {"model.npz"}}.get(self.kind, {"model.npz", "table1.csv"})
        assert {entry.name for entry in self.out.iterdir()} == {MANIFEST, "report.html", "summary.json"} | more

    def privacy(self, site):
        return json.loads((self.run_folder(site) / "privacy.json").read_bytes())

    def paused(self, rounds=2, *flags, prelude="", **changes):
        """A coordinator that has halted after some rounds, and that `release` lets go on."""
        gate = self.folder / "gate"
        gate.unlink(missing_ok=True)
        prelude += _PAUSE.format(rounds=rounds, gate=str(gate))
        coordinator = self.coordinator(*flags, prelude=prelude, **changes)
        coordinator.says(f'"round": {rounds},')
        return coordinator

    def release(self):
        (self.folder / "gate").touch()

    def checkpoint(self):
        """Its archives' bytes, by name."""
        return {path.name: path.read_bytes() for path in self.out.glob("checkpoint/*.npz")}

    def close(self):
        self._launcher.clear()
        for relay in self._relays:
            relay.close()


def _pairs(changes):
    return [f"{key.replace('__', '.')}={value}" for key, value in changes.items()]


_PAUSE = """
import logging, time
from s2cfcm_coordinator import checkpoints
checkpoints._SECONDS_BETWEEN = 0
class Gate(logging.Handler):
    def handle(self, record):
        while record.fields.get("round") == {rounds} and not Path({gate!r}).exists():
            time.sleep(0.005)
logging.getLogger().addHandler(Gate())
"""
