"""What `submit` refuses before it connects."""

import pytest

from deployment.federations import Deployment
from federations import blobs
from s2cfcm import Federation, InputError, run


def test_results_never_replace_the_experiment_that_was_submitted(tmp_path):
    run(blobs(sizes=(40, 40)).write(tmp_path), tmp_path / "out", in_process=True)
    experiment = tmp_path / "out/experiment.yaml"
    kits = Deployment(None, tmp_path / "federation").kits
    with pytest.raises(InputError, match=r"experiment\.yaml.*(input|reads)"):
        Federation(kits / "analyst").run(experiment, tmp_path / "out", overwrite=True)
    assert experiment.exists()
