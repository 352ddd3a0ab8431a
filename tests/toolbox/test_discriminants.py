import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris, make_blobs, make_circles
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

from s2cfcm.estimators.discriminants import DiscriminantClassifier, ThresholdUnit
from s2cfcm.estimators.semi_supervised import SemiSupervisedFCM
from s2cfcm_common.errors import InputError
from s2cfcm_site.preparing.encoding import encode
from s2cfcm_site.tables import table_from_data
from s2cfcm_site.toolbox.discriminants import UNDECIDED, Discriminant
from s2cfcm_site.toolbox.discriminants.targets import Targets
from s2cfcm_site.toolbox.discriminants.training import TrainingSettings, train

SCHEMES = ["one-against-rest", "pairwise", "maximum", "piecewise"]
IRIS, SPECIES = load_iris(return_X_y=True)


def truth_table(inputs):
    return np.array(list(itertools.product([0, 1], repeat=inputs)))


def standardised(model, X):
    return encode(table_from_data(X), model.features, "float64").tiles.rows(np.arange(len(X)))


def logistic(rows, y, weights=None):
    fitted = LogisticRegression(C=1, tol=1e-9, max_iter=2000).fit(rows, y, weights)
    return np.column_stack([fitted.intercept_, fitted.coef_])


@pytest.mark.parametrize(("inputs", "needed"), [(2, 2), (2, 1), (3, 2), (9, 5), (10, 10)])
def test_a_unit_learns_and_or_and_majority(inputs, needed):
    X = truth_table(inputs)
    y = (X.sum(1) >= needed).astype(int)
    unit = ThresholdUnit().fit(X, y)
    assert unit.separable_
    assert (unit.predict(X) == y).all()
    assert [*unit.weights_, unit.threshold_] == pytest.approx([2] * inputs + [2 * needed - 1])


def test_a_unit_set_by_hand_fires_on_its_threshold_at_any_size():
    assert ThresholdUnit.by_hand([1, 1], 2).predict(truth_table(2)).tolist() == [0, 0, 0, 1]
    unit = ThresholdUnit.by_hand([1, -1], 50, names=["a", "b"], margin=5)
    assert unit.predict(pd.DataFrame({"b": [900, 960, 949], "a": 1000})).tolist() == [1, 0, -1]
    with pytest.raises(InputError, match="one finite weight"):
        ThresholdUnit.by_hand([1, np.nan], 1)


def test_xor_is_reported_and_then_solved_piecewise():
    X, y = truth_table(2), [0, 1, 1, 0]
    with pytest.warns(ConvergenceWarning, match="not linearly separable"):
        assert ThresholdUnit().fit(X, y).separable_ is False
    assert DiscriminantClassifier("piecewise").fit(X, y).predict(X).tolist() == y


def test_separability_turns_on_one_object_among_thousands():
    X = np.random.default_rng(0).normal(size=(5000, 4))
    y = X @ [1, -2, 3, 0.5] > 0.3
    assert train(table_from_data(X, y), TrainingSettings(scheme="threshold")).separable
    assert ThresholdUnit().fit(X, y).score(X, y) == 1
    X[0], y[0] = X[y].mean(0), False
    assert train(table_from_data(X, y), TrainingSettings(scheme="threshold")).separable is False


@pytest.mark.parametrize("scheme", SCHEMES[:3])
def test_weights_equal_scikit_learns_logistic_regression(scheme):
    model = DiscriminantClassifier(scheme, penalty=1).fit(IRIS, SPECIES).model_
    rows = standardised(model, IRIS)
    pairs = [(np.isin(SPECIES, pair), pair[0]) for pair in itertools.combinations(range(3), 2)]
    twin = {
        "maximum": lambda: [logistic(rows, SPECIES)],
        "one-against-rest": lambda: [logistic(rows, label == SPECIES) for label in range(3)],
        "pairwise": lambda: [logistic(rows[among], SPECIES[among] == first) for among, first in pairs],
    }
    assert model.weights == pytest.approx(np.vstack(twin[scheme]()), abs=0.01)


def test_soft_memberships_equal_weighted_copies():
    shares = 0.7 * np.eye(3)[SPECIES] + 0.3 * np.random.default_rng(0).dirichlet(np.ones(3), 150)
    model = DiscriminantClassifier(penalty=1).fit_memberships(IRIS, shares).model_
    twin = logistic(np.repeat(standardised(model, IRIS), 3, 0), np.tile(range(3), 150), shares.ravel())
    assert model.weights == pytest.approx(twin, abs=0.01)


def naive_decision(scheme, g, owners, margin):
    classes = range(max(owners) + 1 + (scheme == "pairwise"))
    if scheme == "one-against-rest":
        winners = [c for c in classes if g[c] > margin and all(g[d] < -margin for d in classes if d != c)]
    elif scheme == "pairwise":
        duel = dict(zip(itertools.combinations(classes, 2), g, strict=True))
        duel |= {(d, c): -value for (c, d), value in duel.items()}
        winners = [c for c in classes if all(duel[c, d] > margin for d in classes if d != c)]
    else:
        best = [max(g[owners == c]) for c in classes]
        winners = [c for c in classes if all(best[c] - best[d] >= margin for d in classes if d != c)]
    return winners[0] if winners else UNDECIDED


@pytest.mark.parametrize("margin", [0, 1.5])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_decisions_equal_the_naive_twin(scheme, margin):
    X, y = make_blobs(300, centers=4, cluster_std=2.5, random_state=0)
    fitted = DiscriminantClassifier(scheme, margin=margin, parts=2).fit(X, y)
    new = np.random.default_rng(0).uniform(X.min(0), X.max(0), (1500, 2))
    twin = [naive_decision(scheme, g, fitted.model_.owners, margin) for g in new @ fitted.coef_.T + fitted.intercept_]
    assert fitted.predict(new).tolist() == twin
    assert fitted.model_.classify(table_from_data(new)).predicted.codes.tolist() == twin
    assert (UNDECIDED in twin) == (margin > 0 or scheme == "one-against-rest")


def test_pairs_that_beat_each_other_in_a_ring_decide_nothing():
    pairs = train(table_from_data(IRIS, SPECIES), TrainingSettings(scheme="pairwise"))
    ring = replace(pairs, weights=np.outer([1.0, -1.0, 1.0], np.eye(5)[0]))
    assert set(ring.classify(table_from_data(IRIS)).predicted.codes) == {UNDECIDED}


def test_parts_are_used_only_where_a_border_bends():
    X, y = make_circles(800, noise=0.08, factor=0.4, random_state=0)
    assert DiscriminantClassifier("piecewise").fit(X[:500], y[:500]).score(X[500:], y[500:]) > 0.97
    assert DiscriminantClassifier().fit(X[:500], y[:500]).score(X[500:], y[500:]) < 0.7
    assert len(DiscriminantClassifier("piecewise").fit(IRIS, SPECIES).coef_) == 3


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_finished_run_teaches_its_classes(scheme):
    run = SemiSupervisedFCM(3).fit(IRIS, np.where(np.arange(150) % 10, -1, SPECIES))
    table = table_from_data(IRIS)
    model = train(table, TrainingSettings(scheme=scheme), Targets.of_run(table, run.model_))
    assert model.classes == ("0", "1", "2")
    assert np.mean(model.classify(table).nearest == run.labels_) > 0.88


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_class_that_this_site_lacks_is_never_chosen(scheme):
    shares = np.insert(np.eye(3)[SPECIES], [0, 2], 0, axis=1)
    fitted = DiscriminantClassifier(scheme, abstain=False).fit_memberships(IRIS, shares, list("vwxyz"))
    assert set(fitted.predict(IRIS)) == set("wxz")


@pytest.mark.parametrize(
    ("classes", "undecided", "expected"),
    [([0, 1], "auto", -1), ([-1, 1], "auto", 0), (["no", "yes"], "auto", "undecided"), (["a", "b"], None, None)],
)
def test_undecided_is_never_a_class(classes, undecided, expected):
    fitted = DiscriminantClassifier(margin=1, undecided=undecided).fit([[0], [2]], classes)
    assert fitted.predict([[0], [1], [2]]).tolist() == [classes[0], expected, classes[1]]
    assert fitted.is_decided([[0], [1]]).tolist() == [True, False]
    assert fitted.score([[0], [1], [2]], [*classes, None]) == 0.5


@pytest.mark.parametrize("scheme", [*SCHEMES, "threshold"])
def test_a_saved_classifier_decides_messy_objects_alike(scheme, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"size": rng.normal(size=90), "kind": rng.choice(["a", "b", "c"], 90)})
    y = pd.Series(np.where(frame["size"] + (frame["kind"] == "a") > 0.4, "big", "small"), dtype="string")
    y[::9] = pd.NA
    fitted = DiscriminantClassifier(scheme, margin=0.5).fit(frame, y)
    fitted.save(tmp_path / "model.npz")
    loaded = DiscriminantClassifier.load(tmp_path / "model.npz")
    new = pd.DataFrame({"Kind": ["unseen", None, "A"], "size": [3, -3, np.nan], "other": 0})
    assert loaded.predict(new).tolist() == ["big", "small", "big"]
    assert (loaded.margins(frame) == fitted.margins(frame)).all()
    assert (loaded.scheme, loaded.margin) == (scheme, 0.5)


def test_damaged_and_newer_files_are_refused(tmp_path):
    path = tmp_path / "model.npz"
    DiscriminantClassifier().fit(IRIS, SPECIES).save(path)
    with pytest.raises(InputError, match="DiscriminantClassifier"):
        ThresholdUnit.load(path)
    with np.load(path) as saved:
        arrays = dict(saved)
    faults = {"format": (2, "newer"), "owners": ([0, 0, 0], "damaged"), "weights": (np.array([{}]), "damaged")}
    for name, (value, message) in faults.items():
        np.savez(path, **arrays | {name: value})
        with pytest.raises(InputError, match=message):
            Discriminant.load(path)
    with pytest.raises(InputError, match="No such file"):
        Discriminant.load(tmp_path / "absent.npz")


@pytest.mark.parametrize(
    ("X", "y", "parameters", "message"),
    [
        (IRIS, np.full(150, -1), {}, "no labels"),
        (IRIS, np.zeros(150), {}, "only one class"),
        (np.ones((150, 2)), SPECIES, {}, "all equal"),
        (IRIS, SPECIES, {"scheme": "threshold"}, "use the maximum"),
        (IRIS, np.arange(150), {"scheme": "pairwise"}, "up to 100"),
        (IRIS, SPECIES, {"scheme": "forest"}, "'maximum' or 'piecewise'"),
        (IRIS, SPECIES, {"margin": -1}, "margin"),
        (IRIS, SPECIES, {"undecided": 2}, "also a class"),
    ],
)
@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_bad_input_is_refused(X, y, parameters, message):
    with pytest.raises(InputError, match=message):
        DiscriminantClassifier(**parameters).fit(X, y)


@pytest.mark.parametrize(
    ("shares", "message"),
    [(np.ones((3, 2)), "shape"), (np.full((150, 2), np.nan), "not finite"), (np.ones((150, 1)), "only one class")],
)
def test_bad_memberships_are_refused(shares, message):
    with pytest.raises(InputError, match=message):
        DiscriminantClassifier().fit_memberships(IRIS, shares)


@pytest.mark.parametrize("scheme", [*SCHEMES, "threshold"])
def test_progress_rises_and_cancels(scheme):
    table, shares, settings = table_from_data(IRIS, SPECIES == 1), [], TrainingSettings(scheme=scheme)
    train(table, settings, progress=shares.append)
    assert (np.diff(shares) > -1e-12).all()
    assert (shares[0], shares[-1]) == (0, 1)

    def cancel(done):
        if 0 < done < 1:
            raise TimeoutError

    with pytest.raises(TimeoutError):
        train(table, settings, progress=cancel)


def test_a_grid_search_prefers_a_scheme_that_decides():
    grid = {"scheme": ["one-against-rest", "maximum"]}
    assert GridSearchCV(DiscriminantClassifier(), grid, cv=3).fit(IRIS, SPECIES).best_params_ == {"scheme": "maximum"}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [
        ThresholdUnit(),
        DiscriminantClassifier(),
        DiscriminantClassifier("pairwise", abstain=False),
        DiscriminantClassifier("one-against-rest", abstain=False),
        DiscriminantClassifier("piecewise", parts=2),
    ],
    ids=str,
)
def test_estimator_checks(estimator):
    results = check_estimator(estimator, on_fail=None)
    assert [result["check_name"] for result in results if result["status"] == "failed"] == []
