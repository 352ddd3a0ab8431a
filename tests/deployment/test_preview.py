"""`s2cfcm preview` shows a site what a transcript would."""

import json

import numpy as np
import polars as pl
import pytest
import yaml

from docs.shell import call

OBJECTS = 600


@pytest.fixture
def preview(tmp_path, capsys):
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=OBJECTS)
    table = pl.DataFrame(rng.normal(size=(OBJECTS, 3)) + 4 * truth[:, None], ["age", "mass", "pulse"])
    labels = pl.Series([f"class {own}" if row % 2 else None for row, own in enumerate(truth)])
    table.with_columns(id=pl.int_range(OBJECTS), label=labels).write_csv(tmp_path / "north.csv")
    sites = [{"name": name, "data": "north.csv"} for name in ("north", "south")]
    (tmp_path / "experiment.yaml").write_text(yaml.safe_dump({"layout": "rows", "sites": sites}))
    assert not call(["provision", tmp_path / "experiment.yaml", "--address", "localhost:1", "--out", tmp_path / "kits"])
    file = tmp_path / "kits/sites/north/site.yaml"
    settings = yaml.safe_load(file.read_text()) | {"data": str(tmp_path / "north.csv")}

    def preview(*options, **policy):
        file.write_text(yaml.safe_dump(settings | {"policy": {"min_support": 3} | policy}))
        before = set(tmp_path.rglob("*"))
        capsys.readouterr()
        assert call(["preview", file, "--out", tmp_path / "sent.jsonl", *options]) == 0
        assert set(tmp_path.rglob("*")) - before == {tmp_path / "sent.jsonl"}
        lines = [json.loads(line) for line in (tmp_path / "sent.jsonl").read_text().splitlines()]
        return " ".join(capsys.readouterr().out.split()), lines

    return preview


def statistics(lines):
    return [own for line in lines for own in line.get("statistics", ())]


def test_every_statistic_is_shown_with_its_way_out_and_its_noise(preview):
    shown, lines = preview()
    for own in statistics(lines):
        assert (own["leaves_as"] == "site's own") == own["statistic"].startswith("site_")
        assert f"{own['query']} {own['statistic']} " in shown or not np.size(own["values"])
    assert "Finish site_sizes 1 2 site's own 1 " in shown
    assert "no guarantee" in shown


def test_the_file_has_what_is_decoded_and_what_is_sent(preview):
    _, lines = preview()
    assert (lines[0]["kind"], lines[0]["request"]["kind"]) == ("Description", "Describe")
    assert lines[0]["objects"] == pytest.approx(OBJECTS, rel=0.05)
    assert [line["exchange"] for line in lines] == list(range(1, len(lines) + 1))
    assert not any("masked" in line for line in lines)
    values = {(own["query"], own["statistic"]): np.array(own["values"]) for own in statistics(lines)}
    assert values["Marginals", "present"] == pytest.approx(3 * OBJECTS, rel=0.05)
    assert values["Finish", "site_sizes"].sum() == pytest.approx(OBJECTS, rel=0.05)
    last, beside, *_ = lines[-1]["request"]["questions"]
    assert (last["kind"], beside["kind"]) == ("Finish", "HeldOutCounts")
    assert np.shape(last["query"]["predictor"]["mixture"]["centres"]) == (2, 3)


@pytest.mark.parametrize(("policy", "asked", "used"), [(0.5, None, 0.5), (3, 1, 3), (1, 2, 2)])
def test_the_larger_of_the_sites_noise_and_the_runs_is_used(preview, policy, asked, used):
    _, lines = preview(*(["--set", f"model.noise={asked}"] if asked else []), noise=policy)
    assert {question["noise"] for line in lines[1:] for question in line["request"]["questions"]} == {used}


def test_no_noise_is_called_so(preview):
    shown, lines = preview(noise=0)
    assert "the privacy loss has no bound" in shown
    assert not any(own["noise"] for own in statistics(lines))


def test_a_budget_is_kept_and_not_spent(preview):
    shown, lines = preview(epsilon=8)
    assert "That is guaranteed" in shown
    assert "spends none of it" in shown
    assert lines[0]["budget"] > 0
    assert all(own["noise"] >= 1 for own in statistics(lines))


def test_the_columns_layout_shows_its_messages(preview):
    shown, lines = preview(layouts=["columns"])
    assert "Pseudonyms" in shown
    assert "masked sum" not in shown
    assert len(next(line for line in lines if line["kind"] == "Pseudonyms")["ids"]) == OBJECTS
