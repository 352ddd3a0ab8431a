"""Each column is modelled as what it is: two values, categories, a skewed amount, or a scale in steps."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score

from s2cfcm import S2CFCM, SemiSupervisedFCM

OBJECTS = 600
TRUTH = np.arange(OBJECTS) // 3 % 2
LABELS = np.where(np.arange(OBJECTS) < 60, TRUTH, -1)


def fit(columns, labels=None, **parameters):
    frame = pl.DataFrame(columns)
    ys = None if labels is None else [labels[site::3] for site in range(3)]
    return S2CFCM(**parameters).fit([frame[site::3] for site in range(3)], ys), frame


def variables(fitted):
    return {variable.name: variable for variable in fitted.at_site(0).model_.scorer.features}


def symptoms():
    rng = np.random.default_rng(0)
    return rng.random((6, OBJECTS)) < np.where(TRUTH, 0.85, 0.1), rng.normal(size=OBJECTS) + TRUTH


CODINGS = {
    "1 and 2": lambda present: present + 1,
    "text": lambda present: np.where(present, "yes", "no"),
    "true and false": lambda present: present,
}


@pytest.mark.parametrize("labels", [None, LABELS], ids=["unlabelled", "labelled"])
@pytest.mark.parametrize("coding", CODINGS)
def test_two_values_give_one_result_however_they_are_coded(coding, labels):
    (present, age), found = symptoms(), []
    for code in (lambda own: own.astype(int), CODINGS[coding]):
        fitted, frame = fit({f"s{k}": code(own) for k, own in enumerate(present)} | {"age": age}, labels, noise=0)
        found.append(fitted.predict_proba(frame))
    np.testing.assert_allclose(found[1], found[0], atol=1e-4)
    assert adjusted_rand_score(TRUTH, found[0].argmax(1)) > 0.9


def test_the_profile_of_a_two_valued_number_is_its_mean():
    present, _ = symptoms()
    fitted, _ = fit({f"s{k}": 10 + 5 * own for k, own in enumerate(present)}, n_clusters=2)
    np.testing.assert_allclose(
        np.sort(np.mean(fitted.summary_["profiles"], 1)), [10 + 5 * 0.1, 10 + 5 * 0.85], atol=0.2
    )


def test_skewed_amounts_are_clustered_on_their_logarithms_and_shown_in_their_units():
    rng = np.random.default_rng(0)
    amounts = np.exp(0.6 * rng.normal(size=(3, OBJECTS)) + 2 * TRUTH)
    fitted, frame = fit({f"a{k}": own for k, own in enumerate(amounts)} | {"height": rng.normal(170, 9, OBJECTS)})
    assert [variable.logarithmic for variable in variables(fitted).values()] == [True, True, True, False]
    assert fitted.summary_["clusters"] == 2
    assert adjusted_rand_score(TRUTH, fitted.predict(frame)) > 0.95
    means = [amounts[:, group == TRUTH].mean() for group in (0, 1)]
    np.testing.assert_allclose(np.sort(np.array(fitted.summary_["profiles"])[:, :3].mean(1)), means, rtol=0.1)

    # A logarithm does not exist for these, which training never held.
    low = frame[:2].with_columns(pl.Series(f"a{k}", [0.0, -3.0]) for k in range(3))
    assert fitted.predict(low).tolist() == fitted.predict(frame[:2]).tolist()


@pytest.mark.parametrize("groups", [1, 2])
def test_the_steps_of_a_scale_are_not_taken_for_clusters(groups):
    truth = TRUTH % groups
    answers = np.random.default_rng(0).normal(3 if groups == 1 else 2 + 2 * truth, 0.7, (4, OBJECTS))
    fitted, frame = fit({f"q{k}": own.round().clip(1, 5) for k, own in enumerate(answers)})
    assert fitted.summary_["clusters"] == groups
    assert adjusted_rand_score(truth, fitted.predict(frame)) > 0.9


def test_categories_alone_are_enough_and_an_unknown_one_counts_as_missing():
    rng = np.random.default_rng(0)
    levels = np.where(rng.random((5, OBJECTS)) < 0.85, TRUTH, rng.integers(4, size=(5, OBJECTS)))
    fitted, frame = fit({f"c{k}": np.array(list("abcd"))[own] for k, own in enumerate(levels)})
    assert adjusted_rand_score(TRUTH, fitted.predict(frame)) > 0.95
    unknown, missing = (frame[:20].with_columns(c0=pl.lit(cell, pl.String)) for cell in ("z", None))
    np.testing.assert_array_equal(fitted.predict_proba(unknown), fitted.predict_proba(missing))


def test_a_saved_model_keeps_the_kinds_of_its_columns(tmp_path):
    (present, age), rng = symptoms(), np.random.default_rng(1)
    columns = {"flag": present[0].astype(int), "ward": np.where(present[1], "a", "b"), "age": age}
    fitted, frame = fit(columns | {"dose": np.exp(rng.normal(size=OBJECTS) + TRUTH)}, LABELS)
    assert (variables(fitted)["flag"].binary, variables(fitted)["dose"].logarithmic) == (True, True)
    fitted.at_site(1).save(tmp_path / "model.npz")
    loaded = SemiSupervisedFCM.load(tmp_path / "model.npz")
    np.testing.assert_array_equal(loaded.predict_proba(frame), fitted.predict_proba(frame, site=1))
