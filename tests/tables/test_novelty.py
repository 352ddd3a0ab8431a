"""What `predict` says of a table that is unlike the one that its model was fitted to."""

import numpy as np
import polars as pl
import pytest

from s2cfcm import SemiSupervisedFCM
from s2cfcm.predicting import predict


def patients(seed, objects=300):
    rng = np.random.default_rng(seed)
    ill = np.arange(objects) % 2
    return pl.DataFrame(
        {
            "height": rng.normal(165 + 10 * ill, 7),
            "weight": rng.normal(65 + 30 * ill, 8),
            "change": rng.normal(8 * ill - 4, 1),
            "marker": np.exp(rng.normal(2 * ill, 0.7)),
            "smoker": (rng.random(objects) < 0.1 + 0.5 * ill).astype(int),
            "ward": rng.choice(["east", "west"], objects),
        }
    )


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.npz"
    SemiSupervisedFCM().fit(patients(0), np.arange(300) % 2).save(path)
    return path


@pytest.fixture
def notes(model, tmp_path, capsys):
    def notes(frame):
        frame.write_csv(tmp_path / "new.csv")
        predict(model, tmp_path / "new.csv", tmp_path / "memberships.csv", ())
        assert pl.read_csv(tmp_path / "memberships.csv").height == frame.height
        return [" ".join(note.split()) for note in "".join(capsys.readouterr()).split("Note:")[1:]]

    return notes


@pytest.mark.parametrize(
    "chosen",
    [slice(None), slice(0, None, 2), slice(1, None, 2), slice(1), slice(25)],
    ids=["all", "one class", "the other", "one object", "few"],
)
def test_objects_like_those_in_training_need_no_note(notes, chosen):
    assert not [note for note in notes(patients(1)[chosen]) if "Extreme values" not in note]


@pytest.mark.parametrize(
    ("name", "factor"),
    [("height", 0.01), ("height", 1 / 2.54), ("weight", 2.2), ("weight", 1000), ("marker", 88), ("change", 10)],
)
def test_other_units_are_named(notes, name, factor):
    found = [note for note in notes(patients(1).with_columns(pl.col(name) * factor)) if "other units" in note]
    assert [note.split()[0] for note in found] == [repr(name)]


def test_unknown_categories_are_named_and_counted(notes):
    wards = pl.Series(["East", "north", "WEST", "north", "south"])
    (note,) = [note for note in notes(patients(1, 5).with_columns(ward=wards)) if "does not know" in note]
    assert "'north', 'south'" in note
    assert "3 of its cells" in note
    assert "'East'" not in note
