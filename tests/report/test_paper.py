"""The files for a paper."""

import shutil

import pytest

from report.samples import clinical_summary, run_summary, saved
from s2cfcm import InputError, run
from s2cfcm.report import latex_tables, methods_paragraph, write_report
from s2cfcm.report.blocks import Cell, ReportTable
from s2cfcm.report.latex import as_latex


def test_a_run_with_outcomes_gets_its_paper_and_others_do_not(tmp_path, unlabelled_results):
    write_report(saved(clinical_summary(), tmp_path))
    figures = [
        f"{name}.{kind}"
        for name in ("profiles", "evidence", "stability", "outcomes", "survival")
        for kind in ("png", "pdf")
    ]
    tables = [
        f"{name}.tex"
        for name in ("table1", "clusters", "sites", "evidence", "stability", "outcomes", "outcomes_by_site")
    ]
    assert {path.name for path in (tmp_path / "paper").iterdir()} == {*figures, *tables, "methods.txt", "captions.txt"}
    assert not (unlabelled_results / "paper").exists()


def test_a_paper_that_is_asked_for_joins_the_results_unless_it_is_edited(tmp_path, unlabelled_results):
    folder = shutil.copytree(unlabelled_results, tmp_path / "out")
    write_report(folder, paper=True)
    methods = folder / "paper/methods.txt"
    written = methods.read_bytes()
    methods.write_text("Mine")
    with pytest.raises(InputError, match=r"methods\.txt is in the way"):
        write_report(folder, paper=True)
    write_report(folder)
    assert methods.read_text() == "Mine"
    methods.write_bytes(written)
    run(unlabelled_results.parent / "experiment.yaml", folder, in_process=True, overwrite=True, progress=False)
    assert not list(folder.glob("paper/*"))


def test_latex_has_the_pages_figures():
    source = latex_tables(clinical_summary())["table1"]
    assert r"sex = 1 & 50 (50\%) & 80 (80\%) & 50 (50\%) & 10 (10\%) & 0.00 \\" in source
    assert r" & 59.0 {[}54.0, 65.0] & 49.0 {[}44.0, 55.0] & " in source


def test_names_stay_text_in_latex():
    source = as_latex(ReportTable("50% of {x}", ["a_b", "c"], [["\\input{x}\n\n$1 & #2~^", Cell("[1]", ["*<"])]]))
    assert r"\caption{50\% of \{x\}.}" in source
    assert r"\textbackslash{}input\{x\} \$1 \& \#2\textasciitilde{}\textasciicircum{} & {[}1] \\" in source
    assert r" & {*}\textless{} \\" in source


def test_a_long_table_goes_on_over_pages():
    source = as_latex(ReportTable("Long", ["a", "b"], [[f"row{k}", Cell("1", ["2"])] for k in range(60)]))
    assert (source.count(r"\begin{table}"), source.count("continued"), source.count("row")) == (3, 2, 60)


@pytest.mark.parametrize(
    ("changes", "phrase"),
    [
        ({}, "The number of clusters, 3, was chosen from 1 to 5"),
        ({}, "Jaccard index (Hennig, 2007) over 100 refits"),
        ({}, "No formal guarantee of differential privacy"),
        ({"settings": {"clusters": 3, "seed": 7}}, "fixed at 3"),
        ({"settings": {"seed": 7}}, "with seed 7"),
        ({"settings": {"subgroup": ["age >= 65"]}}, "Only records with age >= 65"),
        ({"settings": {"model": {"min_support": 10}}}, "Counts below 10 were suppressed"),
        ({"model": {"metric": "cluster_diagonal"}}, "a diagonal covariance matrix for each cluster"),
        ({"converged": False}, "stopped before it had converged"),
        (
            {"privacy": {"noise": 1, "guaranteed": True, "epsilon": 2, "delta": 1e-6}},
            "differentially private at the sites that set a budget, with ε = 2",
        ),
    ],
)
def test_the_methods_follow_the_run(changes, phrase):
    assert phrase in methods_paragraph(clinical_summary(**changes))


def test_the_methods_claim_nothing_that_the_run_did_not_do():
    text = methods_paragraph(run_summary())
    assert "little or no weight to site_3" in text
    assert not [word for word in ("Jaccard", "Kaplan", "suppressed", "differentially", "quartiles") if word in text]
