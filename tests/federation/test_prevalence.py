"""Labels that are cases and controls, not a random sample."""

import numpy as np
import pytest

from s2cfcm import S2CFCM, InputError


def study(cases, controls, gap=2.0):
    """Three sites of 800, a tenth of whom are cases."""
    rng = np.random.default_rng(0)
    tables, labels = [], []
    for _ in range(3):
        truth = (rng.random(800) < 0.1).astype(int)
        chosen = np.concatenate([np.flatnonzero(truth)[:cases], np.flatnonzero(1 - truth)[:controls]])
        tables.append(rng.normal(size=(800, 3)) + truth[:, None] * [gap, 0, 0])
        labels.append(np.where(np.isin(np.arange(800), chosen), truth, -1))
    return tables, labels


def share_of_cases(fitted):
    return np.vstack([fitted.predict_proba(table) for table in study(0, 0)[0]])[:, 1].mean()


def noted(fitted):
    return any("model.prevalence" in note for note in fitted.summary_["notes"])


def test_the_objects_correct_the_labels_mix():
    fitted = S2CFCM().fit(*study(25, 25))
    assert noted(fitted)
    assert share_of_cases(fitted) == pytest.approx(0.1, abs=0.07)


def test_a_stated_prevalence_is_used():
    tables, labels = study(25, 25)
    low, high = (S2CFCM(prevalence={1: share}).fit(tables, labels) for share in (0.1, 0.5))
    assert share_of_cases(low) == pytest.approx(0.1, abs=0.04)
    assert share_of_cases(high) > 0.2
    assert not noted(low)


def test_labels_in_the_objects_own_mix_are_left_alone():
    assert not noted(S2CFCM().fit(*study(5, 45)))


@pytest.mark.parametrize("prevalence", [{"ill": 0.1}, {0: 0.5, 1: 0.1}])
def test_shares_that_do_not_fit_the_classes_are_refused(prevalence):
    with pytest.raises(InputError, match="add up to 1 for the classes"):
        S2CFCM(prevalence=prevalence).fit(*study(25, 25))


def test_the_columns_layout_refuses_a_prevalence_that_it_would_ignore():
    tables, labels = study(25, 25)
    with pytest.raises(InputError, match="`prevalence` exists only for layout: rows"):
        S2CFCM(layout="columns", prevalence={1: 0.1}).fit([tables[0]] * 2, [labels[0], None])
