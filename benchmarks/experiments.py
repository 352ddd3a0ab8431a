"""What a study of small trials costs beyond its bare fits. The target is 1.2 times."""

import argparse
import tempfile
from functools import partial
from pathlib import Path
from unittest.mock import patch

from s2cfcm import run
from s2cfcm.experiments.sources import Sources
from s2cfcm.experiments.trials import list_trials
from s2cfcm.simulation.memory import fit_tables
from s2cfcm_common.settings.sweeps import load_design
from timing import best_seconds, cores, show

CASES = {
    "wine, 3 sites by rows": "layout: rows\nsplit: {data: wine, sites: 3, labelled: 0.1}",
    "iris, 2 sites by columns": "layout: columns\nsplit: {data: iris, sites: 2, labelled: 0.1}",
}


def measure(text: str, trials: int, folder: Path) -> list[object]:
    path = folder / "experiment.yaml"
    path.write_text(f"{text}\nrepeats: {trials}\n")
    ready = [
        (trial.study.model_copy(update={"seed": trial.seed}), trial.federation().tables)
        for trial in list_trials(load_design(path), Sources())
    ]
    study = partial(run, path, folder / "results", overwrite=True)

    def without_report() -> None:
        with patch("s2cfcm.experiments.running.write_report"):
            study(overrides=["workers=1"])

    jobs = {
        "bare": lambda: [fit_tables(*arguments).summary["rounds"] for arguments in ready],
        "tables": without_report,
        "whole": partial(study, overrides=["workers=1"]),
    }
    with cores(1):
        seconds = best_seconds(jobs, repeats=3)
    return [seconds["bare"], seconds["tables"] / seconds["bare"], seconds["whole"] / seconds["bare"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="not needed: scikit-learn ships these tables")
    parser.add_argument("--trials", type=int, default=100)
    trials = parser.parse_args().trials
    with tempfile.TemporaryDirectory() as folder:
        rows = [[name, *measure(text, trials, Path(folder))] for name, text in CASES.items()]
    header = ["trials", "bare fits, s", "study ÷ fits", "study and its report ÷ fits"]
    show(f"{trials} small trials on one core, from the YAML file to the results", header, rows)


if __name__ == "__main__":
    main()
