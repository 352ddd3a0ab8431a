import itertools
import json
import subprocess
import sys
from collections import defaultdict

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.naive_bayes import CategoricalNB
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from s2cfcm.estimators.discriminants import DiscriminantClassifier
from s2cfcm.estimators.scales import ScaleSelector
from s2cfcm_common.errors import InputError
from s2cfcm_site.tables import Coded, table_from_data
from s2cfcm_site.toolbox.labelled import stratified_folds
from s2cfcm_site.toolbox.scales import Scales
from s2cfcm_site.toolbox.scales.criteria import bayes_accuracy, decisions_kept
from s2cfcm_site.toolbox.scales.genetic import adapted_rates
from s2cfcm_site.toolbox.scales.ladders import Ladders
from s2cfcm_site.toolbox.scales.search import search_scales
from s2cfcm_site.toolbox.scales.settings import ScaleSettings

SMALL = {"population": 20, "first_generations": 2, "generations": 5}


def cells(column):
    if isinstance(column, Coded):
        return [None if code < 0 else column.levels[code] for code in column.codes]
    return [None if np.isnan(cell) else cell for cell in column]


def naive_decisions(table, scales):
    columns = [cells(column) for column in scales.apply(table).columns.values()] if scales.features else []
    objects = [(tuple(c[n] for c in columns), label) for n, label in enumerate(table.labels.codes) if label >= 0]
    labels = defaultdict(set)
    for looks, label in objects:
        labels[looks].add(label)
    return [labels[looks] for looks, _ in objects]


def naive_share(table, ladders, levels):
    finest, coarse = (naive_decisions(table, ladders.choice(choice)) for choice in (ladders.heights, levels))
    return np.mean([a == b for a, b in zip(finest, coarse, strict=True)])


def messy_table(objects=150, numbers=3, classes=3, seed=0):
    """With missing cells, unlabelled objects, and lookalikes of different classes."""
    rng = np.random.default_rng(seed)
    X = rng.integers(6, size=(objects, numbers)).astype(float)
    y = (X[:, 0] // 2 + (X[:, 1] > 2) + (rng.random(objects) < 0.05) * rng.integers(classes, size=objects)) % classes
    X[rng.random(X.shape) < 0.03] = np.nan
    frame = pd.DataFrame(X).assign(colour=rng.choice(np.array(["red", "blue", "green", None]), objects))
    frame.iloc[-20:] = frame.iloc[:20].to_numpy()
    return table_from_data(frame, np.where(rng.random(objects) < 0.1, -1, y))


@pytest.mark.parametrize(("numbers", "classes"), [(2, 2), (6, 3), (70, 3)])
def test_share_kept_equals_the_naive_twin(numbers, classes):
    table = messy_table(numbers=numbers, classes=classes)
    ladders, rng = Ladders.of(table, ScaleSettings()), np.random.default_rng(1)
    score = decisions_kept(ladders, 1).score
    for density in np.linspace(0, 1, 12):
        levels = rng.integers(1, ladders.heights + 1) * (rng.random(len(ladders.heights)) < density**3)
        assert score(levels) == naive_share(table, ladders, levels)


def test_classes_past_one_word_of_bits_are_told_apart():
    y = np.arange(80)
    table = table_from_data(np.column_stack([y % 32, y // 32]), y)
    ladders = Ladders.of(table, ScaleSettings(bins=0))
    score = decisions_kept(ladders, 1).score
    assert [score(np.array(levels)) for levels in ([1, 1], [1, 0], [0, 1])] == [1, 0, 0]


@pytest.mark.parametrize("share", [1.0, 0.9, 0.6])
def test_genetic_search_finds_the_exhaustive_optimum_and_stepwise_a_minimal_choice(share):
    table = messy_table()
    ladders = Ladders.of(table, ScaleSettings())
    choices = [np.array(levels) for levels in itertools.product(*(range(h + 1) for h in ladders.heights))]
    meeting = np.array([levels for levels in choices if naive_share(table, ladders, levels) >= share])
    genetic = search_scales(table, ScaleSettings(share=share, **SMALL))
    assert genetic.granularity == pytest.approx((meeting / ladders.heights).sum(1).min())
    assert list(genetic.history) == sorted(genetic.history, reverse=True)
    for found in (genetic, search_scales(table, ScaleSettings(share=share, search="stepwise"))):
        as_coarse = meeting[(meeting <= list(found.levels.values())).all(1)]
        assert as_coarse.tolist() == [list(found.levels.values())]


def test_genetic_search_finds_three_planted_features_that_stepwise_misses():
    X = np.random.default_rng(0).integers(3, size=(200, 30))
    table = table_from_data(X, X[:, :3].sum(1) > 3)
    assert list(search_scales(table, ScaleSettings(bins=0)).scales.features) == ["x0", "x1", "x2"]
    assert search_scales(table, ScaleSettings(bins=0, search="stepwise")).granularity > 3


def test_rates_spare_the_best_and_rise_when_the_population_bunches():
    granularities = np.array([1.0, 2.0, 3.0, 6.0])
    crossover, mutation = adapted_rates(np.eye(4, dtype=int), granularities, ScaleSettings())
    assert crossover == pytest.approx([0.4, 0.6, 0.8, 0.8])
    assert mutation == 0.1
    assert adapted_rates(1 - np.eye(6, dtype=int), np.full(6, 5.0), ScaleSettings())[1] == 0.4


def test_accuracy_equals_scikit_learns_naive_bayes_and_is_preserved():
    table = table_from_data(*load_iris(return_X_y=True))
    ladders = Ladders.of(table, ScaleSettings())
    accuracy = bayes_accuracy(ladders, 5, np.random.default_rng(0))
    folds = PredefinedSplit(stratified_folds(ladders.labels, 5, np.random.default_rng(0)))
    for levels in (ladders.heights, np.array([2, 0, 3, 1])):
        chosen = ladders.chosen(levels)
        twin = CategoricalNB(min_categories=ladders.sizes[chosen])
        predicted = cross_val_predict(twin, ladders.codes[chosen].T, ladders.labels, cv=folds)
        assert accuracy(levels) == np.mean(predicted == ladders.labels)
    found = search_scales(table, ScaleSettings(criterion="accuracy", **SMALL))
    assert found.score >= accuracy(ladders.heights)
    assert found.granularity < 2


def test_a_given_classifier_keeps_features_that_matter_only_together():
    X = np.random.default_rng(0).integers(2, size=(120, 4))
    selector = ScaleSelector("accuracy", classifier=DecisionTreeClassifier(random_state=0), search="stepwise")
    assert list(selector.fit(X, X[:, 1] ^ X[:, 3]).get_feature_names_out()) == ["x1", "x3"]


@pytest.mark.parametrize("spread", [1e-12, 1.0, 1e300])
@pytest.mark.parametrize("precision", [np.float32, np.float64])
def test_bins_are_nested_and_even(spread, precision):
    spread = min(spread, float(np.finfo(precision).max) / 1e4)
    column = ((1000 + np.random.default_rng(0).normal(size=320)) * spread).astype(precision)
    ladder = Ladders.of(table_from_data(column[:, None], np.arange(320) % 2), ScaleSettings()).scales["x0"]
    for depth, scale in enumerate(ladder, 1):
        counts = np.unique(scale.apply(column, "x0"), return_counts=True)[1]
        assert counts == pytest.approx([320 / 2**depth] * 2**depth, abs=1)
    assert all(set(coarse.cuts) < set(fine.cuts) for coarse, fine in itertools.pairwise(ladder))


def test_hierarchies_are_climbed_and_apply_to_unseen_values(tmp_path):
    rng = np.random.default_rng(0)
    towns, ages = rng.choice(["Oslo", "Bergen", "Lund", "Rome", "no"], 300), rng.integers(90, size=300)
    y = np.isin(towns, ["Oslo", "Bergen", "Lund"]) & (ages >= 18)
    hierarchies = {
        "Town": [{"Oslo": ["bergen"], "Italy": ["Rome", "Turin"]}, {"north": ["Oslo", "Lund"]}],
        "age": [[18, 40, 65], [18]],
    }
    frame = pd.DataFrame({"town": towns, "age": ages, "noise": rng.random(300)})
    found = search_scales(table_from_data(frame, y), ScaleSettings(hierarchies=hierarchies, **SMALL))
    assert found.levels == {"town": 1, "age": 1, "noise": 0}
    assert found.granularity == pytest.approx(1 / 3 + 1 / 2)

    found.save(tmp_path / "scales.yaml")
    scales = Scales.load(tmp_path / "scales.yaml")
    assert scales == found.scales == Scales.from_data(json.loads(json.dumps(scales.as_data())))
    new = pd.DataFrame({"AGE": [-5, 18, 500, None], "town": ["TURIN", "Paris", None, "oslo"], "other": 1})
    applied = scales.apply(table_from_data(new))
    young, old = scales.features["age"].values
    assert {name: cells(column) for name, column in applied.columns.items()} == {
        "town": ["Italy", "Paris", None, "north"],
        "AGE": [young, old, old, None],
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("features: {a: {cuts: [2, 1], values: [0, 1, 2]}}", "line 1.*must rise"),
        ("features: {a: {cuts: [1]}}", "one more value"),
        ("features: {b: {groups: {g: [x], h: [X]}}}", "twice"),
        ("format: 2\nfeatures: {}", "newer"),
        ("features: {}", "drop every feature"),
        ("features: {c: {}}", "lacks 'c'"),
        ("features: {a: {groups: {g: [1]}}}", "holds numbers"),
        ("features: {b: {cuts: [1], values: [0, 2]}}", "holds text"),
    ],
)
def test_faulty_scales_are_refused(tmp_path, text, message):
    (tmp_path / "scales.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        Scales.load(tmp_path / "scales.yaml").apply(table_from_data(pd.DataFrame({"a": [1.0], "b": ["x"]})))


WORDS = [["a", 1], ["b", 2], ["c", 3]]


@pytest.mark.parametrize(
    ("X", "y", "parameters", "message"),
    [
        (WORDS, [-1, None, np.nan], {}, "no labels"),
        (WORDS, [0, 0, -1], {}, "only one class"),
        (np.ones((3, 2)), [0, 1, 0], {}, "all equal"),
        (WORDS, [0, 1], {}, "2 labels"),
        (WORDS, [0, 1, 0], {"share": 1.5}, "share"),
        (WORDS, [0, 1, 0], {"criterion": "optimal", "share": 0.5}, "belongs to the satisfactory"),
        (WORDS, [0, 1, 0], {"criterion": "best"}, "'satisfactory' or 'accuracy'"),
        (WORDS, [0, 1, 0], {"bins": 10}, "2, 4, 8"),
        (WORDS, [0, 1, 0], {"classifier": CategoricalNB()}, "Only the accuracy"),
        (WORDS, [0, 1, 0], {"hierarchies": {"x9": [[1]]}}, "no feature 'x9'"),
        (WORDS, [0, 1, 0], {"hierarchies": {"x0": [[1]]}}, "groups for categories"),
        (WORDS, [0, 1, 0], {"hierarchies": {"x0": [{"g": ["z"]}]}}, "changes nothing"),
        (WORDS, [0, 1, 0], {"hierarchies": {"x0": [{"g": ["a", "b"]}, {"h": ["a", "c"]}]}}, "twice"),
        (WORDS, [0, 1, 0], {"hierarchies": {"x1": [[1, 2], [3]]}}, "not nested"),
        (np.eye(2, 2000), [0, 1], {"population": 10_000}, "use stepwise"),
    ],
)
def test_bad_input_is_refused(X, y, parameters, message):
    with pytest.raises(InputError, match=message):
        ScaleSelector(**parameters).fit(X, y)


def test_progress_rises_and_cancels_and_seeds_repeat():
    table, shares = messy_table(numbers=10), []
    found = search_scales(table, ScaleSettings(**SMALL), shares.append)
    assert shares == sorted(shares)
    assert (shares[0], shares[-1]) == (0, 1)
    assert len(shares) > found.evaluations
    assert found == search_scales(table, ScaleSettings(**SMALL))

    def cancel(done):
        if done > 0.1:
            raise TimeoutError

    with pytest.raises(TimeoutError):
        search_scales(table, progress=cancel)


@pytest.mark.parametrize("library", [pd, pl])
def test_frames_stay_frames_in_a_pipeline_and_after_loading(library, tmp_path):
    rng = np.random.default_rng(0)
    columns = {"noise": rng.random(200), "kind": rng.choice(["a", "b"], 200), "size": np.arange(200.0)}
    frame, y = library.DataFrame(columns), (columns["kind"] == "a") & (columns["size"] >= 100)
    pipeline = make_pipeline(ScaleSelector(**SMALL), DiscriminantClassifier()).fit(frame, y)
    assert pipeline.score(frame, y) == 1
    pipeline[0].save(tmp_path / "scales.yaml")
    coarse = ScaleSelector.load(tmp_path / "scales.yaml").transform(frame)
    assert list(coarse.columns) == ["kind", "size"]
    assert coarse.equals(pipeline[0].transform(frame))
    assert len(set(coarse["size"])) == 2


@pytest.mark.filterwarnings("ignore")
def test_estimator_checks():
    results = check_estimator(ScaleSelector(population=4, first_generations=1, generations=1), on_fail=None)
    assert [result["check_name"] for result in results if result["status"] == "failed"] == []


def test_applying_scales_imports_no_search():
    code = "import sys, s2cfcm_site.toolbox.scales; print({'numba', 'sklearn', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
