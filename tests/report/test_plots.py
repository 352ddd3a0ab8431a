"""The plots as functions: what they draw is read back from their SVG."""

import itertools
import math
import re
import xml.etree.ElementTree as ET

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from report.samples import run_summary, study_summary
from s2cfcm import InputError, report
from s2cfcm.report.axes import Scale
from s2cfcm.report.canvas import style
from s2cfcm.report.heat_map import Shading
from s2cfcm.report.phrases import byte_size, compact, number

SVG = "{http://www.w3.org/2000/svg}"
OF_A_RUN = ["objective", "terms", "beta", "influence", "gains", "profiles", "sizes", "traffic"]


def texts(plot):
    return [
        (e.text, float(e.get("x")), float(e.get("y"))) for e in ET.fromstring(plot.svg).iter(f"{SVG}text") if e.text
    ]


def lines(plot, width):
    """The points of each unbroken line of this width."""
    paths = (e.get("d") for e in ET.fromstring(plot.svg).iter(f"{SVG}path") if e.get("stroke-width") == width)
    return [np.array(part.split(), float).reshape(-1, 2) for path in paths for part in path.split("M") if part]


@pytest.mark.parametrize("name", [*OF_A_RUN, "comparison", "differences", "sweep"])
def test_a_plot_displays_and_saves_as_svg(name, tmp_path):
    summary = run_summary(awkward=True) if name in OF_A_RUN else study_summary({"seed": [1, 2, 5]})
    plot = getattr(report, f"plot_{name}")(summary)
    plot.save(tmp_path / "plot.svg")
    assert ET.parse(tmp_path / "plot.svg").getroot().tag == f"{SVG}svg"
    assert plot._repr_svg_() == (tmp_path / "plot.svg").read_text(encoding="utf-8").strip()


def test_the_functions_draw_the_reports_own_plots(rows_results):
    own = rows_results / "sites/north"
    assert report.plot_beta(rows_results).svg in (rows_results / "report.html").read_text()
    assert report.plot_projection(own).svg in (own / "report.html").read_text()
    assert report.plot_profiles(own).svg in (own / "report.html").read_text()


def test_j_lies_on_its_axis_and_breaks_at_a_restart():
    summary = run_summary(rounds=5)
    for entry, value, restarted in zip(summary["history"], (9, 7, 8, 5, 4), (1, 0, 1, 0, 0), strict=True):
        entry |= {"stage": "pool", "objective": value, "restarted": bool(restarted)}
    plot = report.plot_objective(summary)
    ticks = [(y - 0.35 * 11, float(text)) for text, x, y in texts(plot) if x < 20 and text.isdigit()]
    value_at = np.poly1d(np.polyfit(*zip(*ticks, strict=True), 1))
    assert [value_at(line[:, 1]).round(1).tolist() for line in lines(plot, "2")] == [[9, 7], [8, 5, 4]]


def test_a_row_of_the_heat_map_is_the_site_that_listens():
    summary = run_summary(sites=3, beta=[[0, 0.9, 0.1], [0.7, 0, 0.3], [0.4, 0.6, 0]])
    found = texts(report.plot_beta(summary))
    row, column = (
        entry for entry in found if entry[0] in ("site_1", "site_2") and (entry[1] < 80) == (entry[0] == "site_1")
    )
    assert min(found, key=lambda entry: math.dist(entry[1:], (column[1], row[2])))[0] == "0.30"


def test_profiles_rank_by_spread_and_show_own_units():
    summary = run_summary(1, 2, 2, sizes=[[10, 30]], feature_units=[1000, 0.5], profiles=[[4000, 1.5], [4400, 3.5]])
    found = [text for text, _, _ in texts(report.plot_profiles(summary))]
    assert found.index("feature_1") < found.index("feature_0")
    assert found[-6:] == ["1.50", "3.50", "3.00", "4,000", "4,400", "4,300"]


def test_a_sweep_over_powers_of_ten_is_evenly_spaced():
    plot = report.plot_sweep(study_summary({"model.selectivity": [10, 0.1, 1, 100]}))
    assert np.ptp(np.diff(lines(plot, "2.4")[0][:, 0])) < 0.2


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: report.plot_beta(study_summary()), "a study's results"),
        (lambda: report.plot_beta(run_summary(sites=1)), "at least two sites"),
        (lambda: report.plot_sweep(run_summary()), "one run's results"),
        (lambda: report.plot_sweep(study_summary()), "no sweep"),
        (lambda: report.plot_comparison(study_summary(), "f1"), "no 'f1'. It has accuracy, macro_f1"),
        (lambda: report.plot_profiles(run_summary(features=0)), "centres stay at the sites"),
        (lambda: report.plot_profiles(run_summary(), 0), "Ask for 1 to 100"),
        (lambda: report.plot_projection(run_summary()), "holds no objects"),
        (lambda: report.plot_sizes(run_summary()).save("sizes.png"), "ends in .svg"),
    ],
)
def test_a_plot_that_cannot_be_drawn_says_why(draw, message):
    with pytest.raises(InputError, match=re.escape(message)):
        draw()


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.floats(-1e18, 1e18), min_size=1, max_size=3))
def test_a_scale_holds_its_values_and_has_distinct_ticks(values):
    scale = Scale.around(values, 4)
    assert all(0 <= scale.at(value) <= 1 for value in values)
    assert 1 <= len(scale.ticks) <= 7
    assert len({label for _, label in scale.ticks}) == len(scale.ticks)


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


def test_series_differ_by_shape_or_colour_and_neighbours_by_both():
    looks = [style(number) for number in range(42)]
    assert len(set(looks)) == 42
    assert all(a.shape != b.shape and a.colour != b.colour for a, b in itertools.combinations(looks[:6], 2))


def luminance(colour):
    """As WCAG 2 defines it."""
    channels = np.array([int(colour[k : k + 2], 16) for k in (1, 3, 5)]) / 255
    return np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4) @ (
        0.2126,
        0.7152,
        0.0722,
    )


def test_shades_read_in_grey_and_their_numbers_have_contrast():
    rising, diverging = Shading(0, 1, "", "").palette(), Shading(-1, 1, "", "").palette()
    assert (np.diff([luminance(ground) for ground, _ in rising]) < 0).all()
    for pair in rising + diverging:
        dark, light = sorted(map(luminance, pair))
        assert (light + 0.05) / (dark + 0.05) >= 4.5
