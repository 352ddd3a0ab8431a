"""The estimators as a notebook's user meets them."""

import doctest
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from typer.testing import CliRunner

import s2cfcm
from s2cfcm import (
    S2CFCM,
    DiscriminantClassifier,
    FuzzyCMeans,
    GeneticFCM,
    InputError,
    MountainClustering,
    ScaleSelector,
    SemiSupervisedFCM,
    SubtractiveClustering,
)
from s2cfcm.commands import app
from s2cfcm.estimators import classical, federated, limits, semi_supervised

IRIS, SPECIES = load_iris(return_X_y=True)
NUMBERS = pd.DataFrame(IRIS, [f"o{n}" for n in range(150)], list("abcd"))
FRAME = NUMBERS.assign(a=NUMBERS.a.where(np.arange(150) % 9 > 0), soil=pd.Categorical(["clay", "sand", "silt"] * 50))
TRUTH = pd.Series(np.array(["set", "ver", "vir"])[SPECIES], FRAME.index, "category")
Y = TRUTH.where(np.arange(150) % 5 == 0)


@pytest.fixture(scope="module")
def fitted():
    return SemiSupervisedFCM().fit(FRAME, Y)


@pytest.mark.parametrize("module", [classical, federated, semi_supervised])
def test_the_examples_in_help_are_right(module):
    assert doctest.testmod(module) in [(0, 2), (0, 4)]


def test_frames_of_either_kind_and_arrays_give_the_same_answers(fitted):
    polars = pl.DataFrame({name: FRAME[name].tolist() for name in FRAME}).cast({"soil": pl.Categorical})
    labels = pl.Series([label if isinstance(label, str) else None for label in Y], dtype=pl.Categorical)
    other = pickle.loads(pickle.dumps(clone(fitted).fit(polars, labels)))
    answers = fitted.predict(FRAME)
    assert (other.predict(FRAME.iloc[:, ::-1]) == answers).all()
    with pytest.warns(UserWarning, match="valid feature names"):
        assert (fitted.predict(FRAME.to_numpy()) == answers).all()
    assert fitted.score(FRAME, TRUTH) == (answers == TRUTH).mean() > 0.9
    assert list(fitted.center_features_) == [*"abcd", "soil = clay", "soil = sand", "soil = silt"]


def test_memberships_come_as_a_frame_with_the_index():
    memberships = SemiSupervisedFCM().set_output(transform="pandas").fit_transform(FRAME, Y)
    assert memberships.index.equals(FRAME.index)
    np.testing.assert_allclose(memberships.sum(axis=1), 1)


@pytest.mark.parametrize("series", [lambda y: pd.Series(y, dtype="Int64"), pl.Series])
def test_nullable_integers_stay_integers(series):
    y = series([None if n % 5 else int(label) for n, label in enumerate(SPECIES)])
    assert SemiSupervisedFCM().fit(IRIS, y).classes_.dtype.kind == "i"


@pytest.mark.parametrize("estimator", [SemiSupervisedFCM(), DiscriminantClassifier(), ScaleSelector()])
@pytest.mark.parametrize("y", [Y[::-1], Y.dropna()])
def test_labels_in_another_order_are_refused(estimator, y):
    with pytest.raises(InputError, match=r"y.reindex\(X.index\)"):
        estimator.fit(FRAME, y)


def test_rows_that_are_only_counted_do_not_match_tables_of_different_lengths():
    with pytest.raises(InputError, match="Give ids"):
        S2CFCM("columns").fit([pd.DataFrame(IRIS[:, :2]), pd.DataFrame(IRIS[30:, 2:])])


def test_accuracy_needs_labels_on_both_sides(fitted):
    for estimator, y in [(fitted, None), (fitted, [None] * 150), (SemiSupervisedFCM(3).fit(FRAME), SPECIES)]:
        with pytest.raises(InputError, match="needs labels"):
            estimator.score(FRAME, y)


def test_what_may_spoil_a_fit_is_warned_of():
    with pytest.warns(ConvergenceWarning, match="max_rounds=1"):
        SemiSupervisedFCM(max_rounds=1).fit(FRAME, Y)
    with pytest.warns(UserWarning, match="'when' was left out"):
        SemiSupervisedFCM().fit(FRAME.assign(when=pd.Timestamp("2020")), Y)
    with pytest.warns(UserWarning, match="'label' is used as a feature"):
        SemiSupervisedFCM(3).fit(FRAME.assign(label=Y))


def test_a_site_is_found_by_name_before_place_and_saved_for_the_command(tmp_path, capsys):
    federation = S2CFCM(verbose=True).fit({7: FRAME[::2], 0: FRAME[1::2]}, {7: Y[::2], 0: Y[1::2]})
    assert "J =" in capsys.readouterr().err
    site = federation.at_site(0)
    assert site is federation.at_site(np.int64(1)) is not federation.at_site(7)
    assert site.memberships_ is federation.memberships_[1]
    model, table, out = (str(tmp_path / name) for name in ("model.npz", "new.csv", "out.csv"))
    site.save(model)
    np.testing.assert_allclose(SemiSupervisedFCM.load(model).predict_proba(FRAME), federation.predict_proba(FRAME, 0))
    FRAME.to_csv(table, index=False)
    assert CliRunner().invoke(app, ["predict", model, table, "--out", out]).exit_code == 0
    assert pl.read_csv(out)["predicted"].to_list() == site.predict(FRAME).tolist()


def test_a_runs_model_reads_a_frame_as_its_site_read_the_file(tmp_path):
    frame = NUMBERS.assign(b=np.where(np.arange(150) % 4, NUMBERS.b, 99), code=SPECIES // 2, label=SPECIES)
    frame.assign(label=frame.label.where(Y.notna())).to_csv(tmp_path / "site.csv", index=False)
    schema = {"missing": {"b": [99]}, "categorical": ["code"], "classes": {"5": [1, 2]}}
    experiment = {"layout": "rows", "sites": [{"name": "a", "data": tmp_path / "site.csv"}], "schema": schema}
    s2cfcm.run(experiment, tmp_path / "out", in_process=True)
    loaded = SemiSupervisedFCM.load(tmp_path / "out" / "sites" / "a" / "model.npz")
    written = pd.read_csv(tmp_path / "out" / "sites" / "a" / "memberships.csv").filter(like="cluster_")
    np.testing.assert_allclose(loaded.transform(frame)[Y.isna()], written.to_numpy()[Y.isna()], atol=1e-4)
    assert loaded.classes_.tolist() == [0, 5]
    assert loaded.score(frame, SPECIES) == (loaded.predict(frame) == np.where(SPECIES, 5, 0)).mean() > 0.95


def test_a_start_from_memberships_is_the_start_from_their_centres():
    u = np.random.default_rng(0).dirichlet(np.ones(3), 150)
    centres = u.T**1.5 @ IRIS / (u**1.5).sum(0)[:, None]
    steps = [FuzzyCMeans(m=1.5, init=start, max_iter=2, tol=0).fit(IRIS).cluster_centers_ for start in (u, centres)]
    np.testing.assert_allclose(*steps)


@pytest.mark.parametrize("kind", [GeneticFCM, ScaleSelector])
def test_searches_show_progress_when_asked(kind, capsys):
    for verbose in (False, True):
        kind(population=4, generations=4, verbose=verbose).fit(IRIS, SPECIES)
        assert ("Searching" in capsys.readouterr().err) == verbose


def test_numpy_values_are_taken_as_parameters():
    peaks = MountainClustering(np.int64(2), resolution=np.array([9, 11]), random_state=np.random.default_rng(0))
    assert peaks.fit(IRIS[:, :2]).n_clusters_ == 2
    assert S2CFCM(peers=np.array([[0, 1.0], [1, 0]])).fit([IRIS[::2], IRIS[1::2]]).beta_[0, 1] == 1


@pytest.mark.parametrize(
    ("estimator", "data", "message"),
    [
        (FuzzyCMeans(), [FRAME], "other values in 'soil'"),
        (FuzzyCMeans(), [IRIS[:, :2].T], r"pass X\.T"),
        (FuzzyCMeans(2.5), [IRIS], "n_clusters: should be a valid integer"),
        (FuzzyCMeans(n_init=0), [IRIS], "n_init: should be greater than 0"),
        (FuzzyCMeans(init=np.ones((3, 150))), [IRIS], r"memberships of shape \(150, 3\)"),
        (FuzzyCMeans(random_state=-1), [IRIS], "random_state must be"),
        (SubtractiveClustering(radius="wide"), [IRIS], "radius: should be a valid number"),
        (GeneticFCM(coding="bits"), [IRIS], "coding: should be 'refresh'"),
        (SemiSupervisedFCM(), [IRIS, IRIS[:, 0]], "is continuous"),
        (SemiSupervisedFCM(), [np.zeros((2, 4001))], "4,001 features"),
        (S2CFCM(), [[IRIS] * 2001], "2,001 sites"),
    ],
)
def test_mistakes_are_named(estimator, data, message):
    with pytest.raises(InputError, match=message):
        estimator.fit(*data)


def test_sizes_past_the_limit_are_refused(monkeypatch, fitted):
    classical = FuzzyCMeans().fit(IRIS)
    monkeypatch.setattr(limits, "MAX_CELLS", 3 * 150 - 1)
    for call in (FuzzyCMeans().fit, GeneticFCM().fit, SemiSupervisedFCM(3).fit, classical.transform):
        with pytest.raises(InputError, match="memberships of 150 objects"):
            call(IRIS)
    with pytest.raises(InputError, match="memberships of 150 objects"):
        fitted.predict(FRAME)
    with pytest.raises(InputError, match="would take 450 cells"):
        S2CFCM().fit([FRAME[::2], FRAME[1::2]])
