"""A federation with known answers, on the handwritten digits that scikit-learn ships."""

import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl
import yaml

from s2cfcm import display
from s2cfcm.report import answers, sites, write_report
from s2cfcm.report.records import read_run
from s2cfcm.simulation.memory import fit_alone
from s2cfcm.simulation.running import simulate
from s2cfcm.summary import write_results
from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.settings.experiment import Experiment
from s2cfcm_common.settings.loading import load
from s2cfcm_common.storage import whole_folder
from s2cfcm_site.tables import table_from_data

_SITES = ("north", "east", "south", "faulty")
_LABELLED = 0.05


@dataclass(frozen=True)
class _Share:
    pixels: Floats
    truth: Integers
    labels: Integers

    def accuracy(self, predicted: Integers) -> str:
        return f"{(predicted == self.truth)[self.labels < 0].mean():.1%}"


def show_demo(out: Path | None, overwrite: bool) -> int:
    """Run the demo, print what it shows, and return the exit status."""
    with ExitStack() as stack:
        place = out or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder = stack.enter_context(whole_folder(place, overwrite))
        shares = _deal_digits()
        display.say(
            f"{len(shares)} sites hold {sum(len(share.truth) for share in shares.values()):,} handwritten digits, "
            f"{_LABELLED:.0%} of them labelled. At 'faulty' the columns are under the wrong headers."
        )
        experiment = load(_write_federation(shares, folder), Experiment)
        with display.progress() as watch:
            summary = simulate(experiment, folder, in_process=False, watch=watch)
        write_results(summary, folder)
        write_report(folder)
        run = read_run(summary)
        rows = [
            [name, *_accuracies(experiment, share, folder / "sites" / name), ", ".join(standing.flags)]
            for (name, share), standing in zip(shares.items(), run.standings, strict=True)
        ]
    display.show_answers(list(filter(None, [sites.suspects(run), answers.convergence(run)])))
    display.show(sites.beta(run))
    display.show_table("Accuracy on unlabelled digits", ["site", "alone", "in the end", ""], rows)
    if out:
        display.point_to(out)
    else:
        print("To keep the tables and read the report: s2cfcm demo --out demo-results")
    return display.exit_status(run)


def _accuracies(experiment: Experiment, share: _Share, results: Path) -> list[str]:
    """Of a site by itself, and in the federation."""
    alone = fit_alone(experiment, table_from_data(share.pixels, share.labels)).sites[0].predicted
    assert alone
    together = pl.read_csv((results / "memberships.csv").read_bytes())["predicted"].to_numpy()
    return [share.accuracy(np.array(alone.levels, int)[alone.codes]), share.accuracy(together)]


def _deal_digits() -> dict[str, _Share]:
    # Read from its file because importing scikit-learn takes longer than the whole run.
    package = find_spec("sklearn")
    assert package
    assert package.origin
    rng = np.random.default_rng(0)
    digits = rng.permutation(np.loadtxt(Path(package.origin).parent / "datasets/data/digits.csv.gz", delimiter=","))
    shares = {}
    for name, part in zip(_SITES, np.array_split(digits, len(_SITES)), strict=True):
        pixels = part[:, :-1]
        truth = part[:, -1].astype(np.int64)
        labels = np.where(np.arange(len(part)) < _LABELLED * len(part), truth, -1)
        shares[name] = _Share(np.roll(pixels, 3, axis=1) if name == "faulty" else pixels, truth, labels)
    return shares


def _write_federation(shares: dict[str, _Share], folder: Path) -> Path:
    (folder / "data").mkdir()
    for name, share in shares.items():
        table = pl.DataFrame(share.pixels, [f"pixel_{k}" for k in range(share.pixels.shape[1])], orient="row")
        table.with_columns(label=pl.Series(share.labels).replace(-1, None)).write_csv(folder / "data" / f"{name}.csv")
    entries = [{"name": name, "data": f"data/{name}.csv"} for name in shares]
    (folder / "experiment.yaml").write_text(yaml.safe_dump({"layout": "rows", "sites": entries}), encoding="utf-8")
    return folder / "experiment.yaml"
