"""Sensitivity, specificity, AUC and the majority's baseline on held-out labels."""

import numpy as np
import pytest
from sklearn.metrics import recall_score, roc_auc_score

from report.samples import AWKWARD, body, cards, run_summary, saved, words
from s2cfcm import S2CFCM, InputError, SemiSupervisedFCM, display
from s2cfcm.report import write_report
from s2cfcm_common.queries.algorithms import Result
from s2cfcm_coordinator.rows.performance import from_counts
from s2cfcm_site.answers import performance

QUESTION = "How well are the classes told apart?"
FIGURES = {
    "tested": 120,
    "accuracy": 0.86,
    "baseline": 0.8,
    "classes": [
        {"name": "well", "share": 0.8, "tested": 60, "sensitivity": 0.9, "specificity": 0.7, "auc": 0.884},
        {"name": AWKWARD[2], "share": 0.2, "tested": 60, "sensitivity": 0.7, "specificity": 0.9, "auc": 0.884},
    ],
}


def sites(shares, labelled=0.3, count=3, objects=400, apart=1.6):
    rng = np.random.default_rng(0)
    truth = rng.choice(len(shares), (count, objects), p=shares)
    tables = rng.normal(size=(count, objects, 3)) + apart * np.eye(3)[truth]
    return list(tables), list(np.where(rng.random(truth.shape) < labelled, truth, -1))


@pytest.fixture
def held_out(monkeypatch):
    """Gives the labels and held-out probabilities that the sites counted."""
    seen, original = [], performance.held_out_memberships

    def recorded(points, *rest):
        seen.append((points.labels, original(points, *rest)))
        return seen[-1][1]

    monkeypatch.setattr(performance, "held_out_memberships", recorded)
    return lambda: tuple(map(np.concatenate, zip(*seen, strict=True)))


def decoded(found, missed, false, noise=0.0, min_support=3, shares=(0.5, 0.3, 0.2), errors=None):
    totals = np.add(found, missed)
    histograms = np.array([[[totals.sum() - own, 0], [0, own]] for own in totals], float)
    values = {"calls": np.array([found, missed, false], float), "histograms": histograms}
    values["errors"] = np.float64(sum(missed) if errors is None else errors)
    result = Result("HeldOutCounts", values, dict.fromkeys(values, noise))
    return from_counts(result, "abc", np.array(shares), min_support, two_clusters=False)


@pytest.mark.parametrize("shares", [(0.75, 0.25), (0.5, 0.3, 0.2)])
@pytest.mark.parametrize("alone", [False, True])
def test_without_noise_they_are_scikit_learns(held_out, shares, alone):
    tables, labels = sites(shares)
    fitted = SemiSupervisedFCM().fit(tables[0], labels[0]) if alone else S2CFCM(noise=0).fit(tables, labels)
    found, (truth, probabilities) = fitted.summary_["performance"], held_out()
    called = probabilities.argmax(1)
    assert found["tested"] == len(truth) == sum(fitted.summary_["labelled"])
    for code, own in enumerate(found["classes"]):
        assert own["sensitivity"] == pytest.approx(recall_score(truth == code, called == code))
        assert own["specificity"] == pytest.approx(recall_score(truth != code, called != code))
        assert own["auc"] == pytest.approx(roc_auc_score(truth == code, probabilities[:, code]), abs=0.003)
    model_shares = np.array([own["share"] for own in found["classes"]])
    assert model_shares == pytest.approx(shares, abs=0.1)
    assert found["accuracy"] == pytest.approx(model_shares @ recall_score(truth, called, average=None))
    assert found["baseline"] == pytest.approx(model_shares.max())


def test_with_noise_they_are_near_those_and_leave_only_as_totals():
    tables, labels = sites((0.7, 0.3))
    exact = S2CFCM(noise=0).fit(tables, labels).summary_["performance"]
    fitted = S2CFCM(record=True).fit(tables, labels)
    for key in ("sensitivity", "specificity", "auc"):
        assert fitted.summary_["performance"]["classes"][1][key] == pytest.approx(exact["classes"][1][key], abs=0.06)
    read = {name.partition("-")[2]: own for name, own in fitted.transcripts_["coordinator"].items()}
    assert read["HeldOutCounts/calls"].shape == (3, 2)
    assert (read["HeldOutCounts/histograms"] % 1 != 0).all()


def test_accuracy_weights_the_classes_by_the_model_and_not_by_the_labels():
    found = decoded([90, 50, 20], [10, 50, 80], [60, 40, 40], shares=(0.8, 0.1, 0.1))
    assert (found.accuracy, found.baseline) == pytest.approx((0.8 * 0.9 + 0.1 * 0.5 + 0.1 * 0.2, 0.8))
    assert [own.specificity for own in found.classes] == pytest.approx([0.7, 0.8, 0.8])


@pytest.mark.parametrize(("errors", "shown"), [(1, 0), (2, 3), (3, 3), (17, 17), (18, 17), (19, 20)])
def test_no_figure_gives_a_count_below_min_support(errors, shown):
    first = decoded([20 - errors, 20, 20], [errors, 0, 0], [0, errors, 0]).classes[0]
    assert first.sensitivity == pytest.approx(1 - shown / 20)
    assert decoded([20, 10, 10], [0, 0, 0], [errors, 0, 0]).classes[0].specificity == pytest.approx(1 - shown / 20)


def test_a_class_with_few_labels_has_no_figures_and_is_out_of_the_baseline():
    found = decoded([40, 30, 1], [10, 20, 1], [20, 10, 0])
    assert (found.classes[2].tested, found.classes[2].sensitivity, found.classes[2].auc) == (0, None, None)
    assert (found.accuracy, found.baseline) == pytest.approx(((0.5 * 0.8 + 0.3 * 0.6) / 0.8, 0.5 / 0.8))


def test_classes_with_few_labels_count_as_one_in_the_accuracy():
    found = decoded([40, 3, 3], [10, 2, 2], [4, 5, 5])
    assert [own.sensitivity for own in found.classes] == [0.8, None, None]
    assert (found.accuracy, found.baseline) == pytest.approx((0.5 * 0.8 + 0.5 * 0.6, 0.5))


def test_noise_in_each_class_does_not_add_up_to_a_perfect_score():
    # Each class has two errors in truth, which the noise has hidden.
    found = decoded([20, 20, 20], [0, 0, 0], [2, 2, 2], noise=1, errors=6)
    assert found.accuracy == pytest.approx(0.9, abs=0.04)


def test_what_noise_would_swamp_is_left_out():
    counts = [160, 24, 12], [40, 6, 3], [9, 20, 20]
    found = decoded(*counts, noise=4)
    assert [own.sensitivity is not None for own in found.classes] == [True, True, False]
    assert [own.auc is not None for own in found.classes] == [True, False, False]
    assert decoded(*counts, noise=15) is None


def test_a_suspect_sites_labels_do_not_count():
    tables, labels = sites((0.5, 0.5), count=4, objects=200, apart=3)
    labels[0] = np.where(labels[0] < 0, -1, 1 - labels[0])
    summary = S2CFCM().fit(tables, labels).summary_
    assert summary["standings"][0]["suspect"]
    assert summary["performance"]["tested"] == pytest.approx(sum(summary["labelled"][1:]), abs=10)
    assert summary["performance"]["accuracy"] > 0.93


def test_the_report_and_the_terminal_show_them(tmp_path, capsys):
    summary = run_summary(performance=FIGURES)
    page = write_report(saved(summary, tmp_path))
    verdict, detail, tone = cards(page)[QUESTION]
    assert (verdict, tone) == ("86% accurate", "plain")
    assert f"right for 80%. For {AWKWARD[2]}, sensitivity is 70% and specificity 90%. The AUC is 0.88." in detail
    assert "well 80% 60 90% 70% 0.88" in words(body(page).find(".//section[@id='classes']"))
    assert body(page).find(".//script") is None
    display.conclude(summary, None)
    assert f"{QUESTION} 86% accurate" in capsys.readouterr().out


def test_the_report_warns_of_a_model_no_better_than_the_majority(tmp_path):
    page = write_report(saved(run_summary(performance=FIGURES | {"accuracy": 0.78}), tmp_path))
    assert cards(page)[QUESTION][::2] == ("78% accurate, no better than the majority", "warning")


def test_results_without_them_draw_and_damaged_ones_are_refused(tmp_path):
    assert QUESTION not in cards(write_report(saved(run_summary(), tmp_path / "old")))
    with pytest.raises(InputError, match=r"damaged: performance\.accuracy"):
        write_report(saved(run_summary(performance=FIGURES | {"accuracy": "high"}), tmp_path / "damaged"))


def test_a_noisy_count_never_claims_more_labels_than_there_are(tmp_path):
    privacy = {"noise": 1.0, "guaranteed": False, "epsilon": 100.0, "delta": 1e-6}
    summary = run_summary(performance=FIGURES | {"tested": 50}, labelled=[15, 10, 10, 10], privacy=privacy)
    verdict, detail, _ = cards(write_report(saved(summary, tmp_path)))[QUESTION]
    assert verdict.startswith("Roughly ")
    assert "about 45 held-out labels" in detail
    assert "noise" in detail
