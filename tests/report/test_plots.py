"""The plots as functions: what they draw is read back from their artists."""

import re
import xml.etree.ElementTree as ET

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

from report.samples import AWKWARD, clinical_summary, run_summary, study_summary, validated
from s2cfcm import InputError, report
from s2cfcm.report.phrases import byte_size, compact, number

SUMMARIES = {
    **dict.fromkeys(["objective", "terms", "beta", "influence", "gains", "sizes", "traffic"], run_summary),
    **dict.fromkeys(["profiles", "evidence", "stability", "outcomes", "survival"], clinical_summary),
    "validation": lambda awkward: validated(clinical_summary(awkward=awkward)),
    **dict.fromkeys(
        ["comparison", "differences", "sweep"], lambda awkward: study_summary({"a": AWKWARD[:3]}, AWKWARD[:3])
    ),
}


def texts(plot):
    return ["".join(text.itertext()) for text in ET.fromstring(plot.svg).iterfind(".//{*}text")]


@pytest.mark.parametrize("name", SUMMARIES)
def test_a_plot_is_a_figure_in_which_names_stay_text(name):
    with matplotlib.rc_context({"text.usetex": True}):
        plot = getattr(report, f"plot_{name}")(SUMMARIES[name](awkward=True))
    assert isinstance(plot, Figure)
    assert any("$x_1$" in text for text in texts(plot)) == (name not in ("terms", "traffic", "evidence"))


def test_a_plot_can_be_restyled_and_saved(tmp_path):
    plot = report.plot_sizes(run_summary())
    plot.axes[0].set_title("Mine")
    for name, start in (("a.png", b"\x89PNG"), ("a.pdf", b"%PDF"), ("a.svg", b"<svg")):
        plot.save(tmp_path / name)
        assert (tmp_path / name).read_bytes().startswith(start)
    assert ">Mine<" in plot._repr_svg_()


def test_a_sites_folder_gives_its_objects_and_centres(columns_results):
    own = columns_results / "sites/north"
    assert sum(len(line.get_xdata()) for line in report.plot_projection(own).axes[0].lines[:-1]) >= 360
    assert {label.get_text() for label in report.plot_profiles(own).axes[0].get_yticklabels()} == {
        f"north_{k}" for k in range(4)
    }


def test_the_objective_breaks_at_a_restart():
    summary = run_summary(rounds=5)
    for entry, value, restarted in zip(summary["history"], (9, 7, 8, 5, 4), (1, 0, 1, 0, 0), strict=True):
        entry |= {"stage": "pool", "objective": value, "restarted": bool(restarted)}
    (line,) = report.plot_objective(summary).axes[0].lines
    np.testing.assert_array_equal(line.get_data(), [[1, 2, np.nan, 3, 4, 5], [9, 7, np.nan, 8, 5, 4]])


def test_a_row_of_the_heat_map_is_the_site_that_listens():
    axes = report.plot_beta(run_summary(sites=3, beta=[[0, 0.9, 0.1], [0.7, 0, 0.3], [0.4, 0.6, 0]])).axes[0]
    assert {text.get_position(): text.get_text() for text in axes.texts}[2.5, 1.5] == "0.30"


def test_profiles_rank_by_spread_and_show_own_units():
    summary = run_summary(1, 2, 2, sizes=[[10, 30]], feature_units=[1000, 0.5], profiles=[[4000, 1.5], [4400, 3.5]])
    found = [text.get_text() for text in report.plot_profiles(summary).axes[0].texts]
    assert found == ["3.00", "1.50", "3.50", "4,300", "4,000", "4,400"]


def test_survival_is_drawn_as_steps_above_the_numbers_at_risk():
    summary = clinical_summary()
    curves, at_risk = report.plot_survival(summary, "died").axes
    assert curves.lines[2].get_drawstyle() == "steps-post"
    assert curves.lines[2].get_ydata().tolist() == summary["outcomes"][2]["curves"][2]["survival"]
    assert [(text.get_position()[0], text.get_text()) for text in at_risk.texts[:2]] == [(0, "100"), (100, "≤79")]


def test_a_sweep_is_in_the_order_of_its_numbers():
    summary = study_summary({"model.selectivity": [10, 0.1, 1]})
    axes = report.plot_sweep(summary).axes[0]
    assert [label.get_text() for label in axes.get_xticklabels()] == ["0.1", "1", "10"]
    assert axes.lines[0].get_ydata() == pytest.approx([0.875, 0.9, 0.8])


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: report.plot_beta(study_summary()), "a study's results"),
        (lambda: report.plot_beta(run_summary(sites=1)), "at least two sites"),
        (lambda: report.plot_sweep(run_summary()), "one run's results"),
        (lambda: report.plot_sweep(study_summary()), "no sweep"),
        (lambda: report.plot_comparison(study_summary(), "f1"), "no 'f1'. They have accuracy, macro_f1"),
        (lambda: report.plot_profiles(run_summary(features=0)), "centres stay at the sites"),
        (lambda: report.plot_profiles(run_summary(), 0), "Ask for 1 to 100"),
        (lambda: report.plot_projection(run_summary()), "holds no objects"),
        (lambda: report.plot_evidence(run_summary()), "compared no numbers"),
        (lambda: report.plot_survival(clinical_summary(), "stay"), "no 'stay'. They have died"),
        (lambda: report.plot_sizes(run_summary()).save("sizes.doc"), "ends in .png, .pdf or .svg"),
    ],
)
def test_a_plot_that_cannot_be_drawn_says_why(draw, message):
    with pytest.raises(InputError, match=re.escape(message)):
        draw()


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (number(1234.5678), "1,235"),
        (number(-0.012345), "−0.0123"),
        (number(None), "–"),
        (number(2.5e-7), "2.5e−7"),
        (byte_size(999_999), "1 MB"),
        (byte_size(0), "0 B"),
        (compact(2008.42, 0.8), "2,008.42"),
        (compact(1_234_567, 300_000), "1.23M"),
        (compact(-1e-9, 1.0), "0"),
    ],
)
def test_numbers_are_written_plainly(found, expected):
    assert found == expected
