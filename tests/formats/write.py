"""Write the stored files of each format's current version, from synthetic data: python tests/formats/write.py

Each goes in `stored/KIND-VERSION/`, with the inputs and answers that its test needs. Other versions are left alone.
Name some kinds to write only those.
"""

import json
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import polars as pl
import yaml

from s2cfcm import DiscriminantClassifier, run, summary
from s2cfcm.deployment import kits
from s2cfcm.deployment.provisioning import provision
from s2cfcm.experiments import provenance, summaries
from s2cfcm.simulation.direct import DirectLink
from s2cfcm_common.settings.experiment import Experiment
from s2cfcm_common.settings.loading import load
from s2cfcm_common.settings.policy import Policy
from s2cfcm_common.settings.schema import Schema
from s2cfcm_coordinator import checkpoints
from s2cfcm_coordinator.driver import State
from s2cfcm_coordinator.plan import Plan
from s2cfcm_coordinator.running import drive
from s2cfcm_coordinator.summary import FORMAT as SUMMARY_FORMAT
from s2cfcm_site import disclosure, ledger, model, overview
from s2cfcm_site.columns import joint, releases
from s2cfcm_site.signing import SimulatedSigner
from s2cfcm_site.site import Site
from s2cfcm_site.source import OnDisk
from s2cfcm_site.tables import read_table
from s2cfcm_site.toolbox import discriminants
from s2cfcm_site.toolbox.scales import choice

STORED = Path(__file__).with_name("stored")
SITES = ("north", "east", "south")
RUNS = {
    "rows": {"layout": "rows"},
    "columns": {"layout": "columns"},
    "induced": {"layout": "rows", "method": "induced"},
}
SCALES = {
    "features": {
        "a": {},
        "b": {"cuts": [-1, 1], "values": [-2, 0, 2]},
        "c": {},
        "ward": {"groups": {"low": ["w0", "w1"]}},
    }
}


def objects(count, seed=0):
    """Three classes, with a category and a few missing cells. A quarter are labelled; `truth` is for scoring."""
    rng = np.random.default_rng(seed)
    truth = rng.permutation(count) % 3
    values = 3 * np.tile(np.eye(3), 2)[truth] + rng.normal(size=(count, 6))
    values[rng.random(values.shape) < 0.02] = np.nan
    table = pl.DataFrame(values.round(2), list("abcdef"), orient="row").fill_nan(None)
    names = pl.Series([f"class {number}" for number in truth])
    return table.with_columns(
        ward=pl.Series([f"w{number}" for number in rng.integers(3, size=count)]),
        id=pl.int_range(count),
        label=names.clone().scatter(range(count // 4, count), None),
        truth=names,
    )


def write_experiment(folder, kind, **settings):
    folder.mkdir(parents=True)
    for place, site in enumerate(SITES):
        if kind == "columns":
            own = objects(60).select("id", "label", "truth", *"abcdef"[2 * place : 2 * place + 2])
        else:
            own = objects(40, seed=place).drop(*"def")
        own.write_csv(folder / f"{site}.csv")
    keys = RUNS[kind] | {"sites": [{"name": site, "data": f"{site}.csv"} for site in SITES], "tolerance": 0.003}
    keys |= {"schema": {"ignore": ["truth"]}} | settings
    (folder / "experiment.yaml").write_text(yaml.safe_dump(keys))
    return folder / "experiment.yaml"


def finished(work, kind, **settings):
    experiment = write_experiment(work / kind, kind, **settings)
    run(experiment, work / kind / "out", in_process=True, progress=False)
    return work / kind / "out"


def write_models(folder, work):
    new = objects(12, seed=9).drop("truth", "label")
    new.write_csv(folder / "new.csv")
    scaled = finished(work, "rows", schema={"ignore": ["truth"], "scales": SCALES})
    sources = {
        "rows": scaled / "sites/north",
        "federation": scaled,
        "induced": finished(work, "induced") / "sites/north",
        "blend": _with_a_blend(work),
    }
    for name, source in sources.items():
        path = shutil.copy(source / "model.npz", folder / f"{name}.npz")
        saved, schema = model.SiteModel.load(path)
        memberships = saved.place(saved.read(folder / "new.csv", schema))
        classes = saved.predicted(memberships)
        answers = {"memberships": memberships.tolist(), "predicted": [classes.levels[c] for c in classes.codes]}
        path.with_suffix(".json").write_text(json.dumps(answers))


def _with_a_blend(work):
    """Each class is two opposite quadrants, which one cluster cannot hold."""
    experiment = write_experiment(work / "blend", "rows")
    for place, site in enumerate(SITES):
        table = objects(300, seed=place).drop(*"def").with_columns(pl.col("a", "b").shuffle(place) - 1.5)
        table = table.with_columns(pl.col("b").shuffle(9))
        table.with_columns(label=pl.col("a").sign() == pl.col("b").sign()).write_csv(work / "blend" / f"{site}.csv")
    run(experiment, work / "blend/out", in_process=True, progress=False)
    assert model.SiteModel.load(work / "blend/out/model.npz")[0].scorer.predictor.blends
    return work / "blend/out"


def write_classifiers(folder, work):
    table = objects(60)
    new = objects(12, seed=9).select("a", "b", "c", "ward")
    new.write_csv(folder / "new.csv")
    for scheme in ("maximum", "one-against-rest", "pairwise", "piecewise", "threshold"):
        labels = (table["truth"] == "class 0").cast(int) if scheme == "threshold" else table["truth"]
        fitted = DiscriminantClassifier(scheme, margin=2, parts=2).fit(table.select(new.columns), labels)
        fitted.save(folder / f"{scheme}.npz")
        answers = {"margins": fitted.margins(new).tolist(), "predicted": fitted.predict(new).tolist()}
        (folder / f"{scheme}.json").write_text(json.dumps(answers))


def write_checkpoints(folder, work):
    """A simulation's, stopped at its fifth exchange."""
    real = DirectLink.exchange

    def exchange(link, number, requests, replay_logs):
        if number == 5:
            raise KeyboardInterrupt
        return real(link, number, requests, replay_logs)

    for kind in RUNS:
        experiment = write_experiment(folder / kind, kind)
        with patch.object(DirectLink, "exchange", exchange), suppress(KeyboardInterrupt):
            run(experiment, work / kind, in_process=True, progress=False)
        shutil.rmtree(work / kind / "checkpoint/sites")
        shutil.copytree(work / kind / "checkpoint", folder / kind / "checkpoint")


def write_summaries(folder, work):
    for kind in RUNS:
        shutil.copy(finished(work, kind) / "summary.json", folder / f"{kind}.json")


def write_overviews(folder, work):
    out = finished(work, "rows")
    (folder / "sites/north").mkdir(parents=True)
    for name in ("summary.json", f"sites/north/{overview.FILE}"):
        shutil.copy(out / name, folder / name)


def write_study(folder, work):
    objects(120).drop("label").rename({"truth": "label"}).write_csv(work / "table.csv")
    keys = {"layout": "rows", "split": {"data": "table.csv", "sites": 3}, "repeats": 2, "compare": ["alone"]}
    (work / "study.yaml").write_text(yaml.safe_dump(keys | {"sweep": {"split.labelled": [0.2, 0.4]}}))
    run(work / "study.yaml", work / "out", progress=False)
    _copy_without(work, work / "out/summary.json", folder)


def write_provenance(folder, work):
    out = finished(work, "rows")
    for path in (*out.parent.glob("*.*"), out / "provenance.json"):
        _copy_without(out.parent, path, folder)


def write_scales(folder, work):
    objects(12, seed=9).drop("truth").write_csv(folder / "new.csv")
    scales = choice.Scales.from_data(SCALES)
    scales.save(folder / "scales.yaml")
    scaled = scales.apply(read_table(folder / "new.csv", Schema())).columns
    wards = [scaled["ward"].levels[code] for code in scaled["ward"].codes]
    (folder / "answers.json").write_text(json.dumps({"kept": list(scaled), "b": scaled["b"].tolist(), "ward": wards}))


def write_ledger(folder, work):
    own = _two_runs_at_a_site(work)
    shutil.copy(own.path, folder)
    shutil.copy(work / "rows/north.csv", folder / "table.csv")
    (folder / "answers.json").write_text(json.dumps({"losses": own.losses, "unbudgeted": sorted(own.unbudgeted)}))


def write_privacy(folder, work):
    """With the files that a site's report needs beside it."""
    _two_runs_at_a_site(work)
    for name in ("summary.json", "privacy.json", overview.FILE):
        shutil.copy(work / "north/second" / name, folder)


def _two_runs_at_a_site(work):
    """The first site's ledger after a run with no budget, and one with."""
    path = write_experiment(work / "rows", "rows")
    sites, ledgers = {}, {}
    for name in SITES:
        ledgers[name] = ledger.Ledger(name.encode(), work / name / ledger.FILE)
        storage = OnDisk(path.with_name(f"{name}.csv"), Schema(ignore=["truth"]), (work / name).joinpath)
        sites[name] = Site(storage, Policy(min_change=3), b"shared", SimulatedSigner(name, b""), ledgers[name])
    for name, overrides in (("first", []), ("second", ["model.epsilon=1000"])):
        plan = Plan(load(path, Experiment, overrides), SITES)
        found = summary.summarise(plan, *drive(plan, DirectLink(sites), state=State(name, SITES)))
        summary.write_summary(found | {"site": SITES[0]}, work / SITES[0] / name)
    return ledgers[SITES[0]]


def write_federation(folder, work):
    """Only the authority's record: its keys are never stored."""
    provision(load(write_experiment(work / "rows", "rows"), Experiment), "hub.example.org:8470", work / "kits", 1)
    shutil.copy(work / "kits/authority/federation.json", folder)


def write_joint(folder, work):
    """A columns run's results, and what they make of new objects."""
    out = finished(work, "columns")
    for path in (out / "summary.json", *out.glob("sites/*/*.npz"), *out.glob("sites/*/readability.json")):
        (folder / "results" / path.relative_to(out)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder / "results" / path.relative_to(out))
    objects(12, seed=9).drop("truth", "label").write_csv(folder / "new.csv")
    (folder / "answers.json").write_text(json.dumps(applied(folder, work / "applied")))


def applied(folder, out):
    sites = [{"name": site, "data": folder / "new.csv"} for site in SITES]
    run({"layout": "columns", "apply": folder / "results", "sites": sites}, out, in_process=True, progress=False)
    return pl.read_csv(out / "sites/north/memberships.csv").select(r"^cluster_\d$").rows()


def write_releases(folder, work):
    release = joint.JointModel.load(finished(work, "columns") / "sites/north").perturbation.release
    releases.Releases(folder).add(release)


def _copy_without(root, path, folder):
    (folder / path.name).write_text(path.read_text().replace(f"{root}/", ""))


KINDS = {
    "model": (model.ARCHIVE.format, write_models),
    "classifier": (discriminants.model.ARCHIVE.format, write_classifiers),
    "checkpoint": (checkpoints.ARCHIVE.format, write_checkpoints),
    "summary": (SUMMARY_FORMAT, write_summaries),
    "overview": (overview.FORMAT, write_overviews),
    "study": (summaries.FORMAT, write_study),
    "provenance": (provenance.FORMAT, write_provenance),
    "scales": (choice.FORMAT, write_scales),
    "ledger": (ledger.ARCHIVE.format, write_ledger),
    "privacy": (disclosure.PRIVACY_FORMAT, write_privacy),
    "joint": (joint.ARCHIVE.format, write_joint),
    "releases": (releases.ARCHIVE.format, write_releases),
    "federation": (kits.FORMAT, write_federation),
}


def main(kinds):
    for kind in kinds or KINDS:
        version, write = KINDS[kind]
        target = STORED / f"{kind}-{version}"
        with TemporaryDirectory() as draft, TemporaryDirectory() as work:
            write(Path(draft), Path(work).resolve())
            shutil.rmtree(target, ignore_errors=True)
            shutil.copytree(draft, target)
        print(f"Wrote {target}")


if __name__ == "__main__":
    main(sys.argv[1:])
