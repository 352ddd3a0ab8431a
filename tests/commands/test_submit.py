"""The folders that `submit` fills, without a coordinator."""

import pytest

from deployment.federations import Deployment
from federations import blobs
from s2cfcm import Federation, InputError, run
from s2cfcm.predicting import find_model


def test_results_never_replace_the_experiment_that_was_submitted(tmp_path):
    run(blobs(sizes=(40, 40)).write(tmp_path), tmp_path / "out", in_process=True)
    experiment = tmp_path / "out/experiment.yaml"
    kits = Deployment(None, tmp_path / "federation").kits
    with pytest.raises(InputError, match=r"experiment\.yaml.*(input|reads)"):
        Federation(kits / "analyst").run(experiment, tmp_path / "out", overwrite=True)
    assert experiment.exists()


def test_predict_asks_for_one_run_of_a_sweep(tmp_path):
    for number in "12":
        (tmp_path / "runs" / number).mkdir(parents=True)
        (tmp_path / "runs" / number / "model.npz").touch()
    with pytest.raises(InputError, match=r"holds 2 runs\. Name one, such as .*runs.2"):
        find_model(tmp_path)
