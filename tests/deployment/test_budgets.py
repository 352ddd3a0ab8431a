"""Differential privacy: the accounting, runs under a budget, and a budget against a coordinator that cheats."""

import math
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.special import ndtr
from sklearn.metrics import adjusted_rand_score

from deployment.asking import Session, marginals, site_of, values_of
from deployment.federations import SITES, expected
from s2cfcm_common.errors import InputError, RunError
from s2cfcm_common.mixture.predictor import Predictor
from s2cfcm_common.mixture.priors import spherical
from s2cfcm_common.privacy import accounting
from s2cfcm_common.protocol.messages import Describe
from s2cfcm_common.queries.classes import ClassCounts, ClassNames
from s2cfcm_common.queries.fitting import Finish, ToolGroups
from s2cfcm_site import description
from s2cfcm_site.ledger import Ledger

# ε, δ, and the least deviation for a sensitivity of 1, from Google's dp-accounting (`get_sigma_gaussian`).
ANALYTIC_GAUSSIAN = [
    (0.1, 1e-6, 36.304690426195194),
    (1, 1e-5, 3.7306316348159374),
    (1, 1e-6, 4.224678889326822),
    (8, 1e-9, 0.7922370498040942),
    (50, 1e-12, 0.19071044240637453),
]
WHOLE = accounting.loss_of(1, 1e-6)


@pytest.mark.parametrize(("epsilon", "delta", "deviation"), ANALYTIC_GAUSSIAN)
def test_the_accounting_is_that_of_the_analytic_gaussian_mechanism(epsilon, delta, deviation):
    loss = deviation**-2
    assert accounting.delta_of(loss, epsilon) == pytest.approx(delta, rel=1e-6, abs=0)
    assert accounting.loss_of(epsilon, 2 * delta) == pytest.approx(loss, rel=1e-6)  # half of δ is kept for names
    assert accounting.epsilon_of(loss, 2 * delta) == pytest.approx(epsilon, rel=1e-6)


def test_losses_compose_as_privacy_loss_distributions_do():
    """Thirty answers of deviation 20, and one of 5 with a sensitivity of 2: dp-accounting gives ε = 2.17880."""
    assert accounting.epsilon_of(30 / 20**2 + (2 / 5) ** 2, 2e-6) == pytest.approx(2.17880, rel=1e-4)


def write_clusters(deployment, labelled, objects=2000):
    """Three clusters in units that no party is told. Returns each site's truth."""
    rng, truths = np.random.default_rng(0), {}
    for site in SITES:
        truth = truths[site] = rng.integers(3, size=objects)
        values = (6 * np.eye(3)[truth] + rng.normal(size=(objects, 3))) * [1, 40, 0.01] + [0, 300, 0]
        table = pl.DataFrame(values, list("abc"), orient="row")
        labels = pl.Series([f"class {own}" for own in truth]).scatter(range(objects // 2, objects), None)
        (table.with_columns(label=labels) if labelled else table).write_csv(deployment.folder / f"{site}.csv")
    return truths


@pytest.mark.parametrize("kind", ["rows", "induced"])
@pytest.mark.parametrize("labelled", [True, False], ids=["labels", "no labels"])
def test_a_runs_budget_and_a_sites_work_from_end_to_end(deploy, kind, labelled):
    deployment = deploy(kind)
    truths = write_clusters(deployment, labelled)
    for whose in ("model", "policy"):
        budget = {f"{whose}__epsilon": 4}
        sites = deployment.sites(**budget if whose == "policy" else {})
        deployment.coordinator("--overwrite", **budget if whose == "model" else {}).ends(0)
        privacy = deployment.results()["summary"]["privacy"]
        assert privacy["guaranteed"]
        assert 1 < privacy["epsilon"] <= 4
        for name, site in sites.items():
            site.ends(0)
            own = deployment.privacy(name)
            assert (own["guaranteed"], own["runs_without_budget"]) == (True, 0)
            assert own["epsilon_run"] == pytest.approx(privacy["epsilon"], rel=0.02)
            assert own["epsilon_budget"] == (4 if whose == "policy" else None)
            found = pl.read_csv(deployment.run_folder(name) / "memberships.csv").select("^cluster_.$").to_numpy()
            assert adjusted_rand_score(truths[name], found.argmax(1)) > 0.9
            (deployment.folder / name / "ledger.npz").unlink()


def test_a_sites_budget_holds_across_runs_restarts_and_folders(deployment):
    write_clusters(deployment, labelled=False)
    deployment.sites(SITES[1:], once=False)

    def run(status, *words, **model):
        north = deployment.site("north", policy__epsilon=6)
        deployment.coordinator("--overwrite", **model).ends(status, *words)
        north.ends(status, *words)

    run(0, model__epsilon=4)
    first = deployment.privacy("north")
    run(2, "has room for a run of ε = ", model__epsilon=6)
    run(0)
    second = deployment.privacy("north")
    assert first["epsilon_all_runs"] < second["epsilon_all_runs"] <= 6
    assert second["runs"] == 2
    # Another folder brings no new budget.
    moved = deployment.folder / "another"
    north = deployment.command("site", deployment.file("north"), "--out", moved, "--once", policy__epsilon=6)
    deployment.coordinator("--overwrite", model__epsilon=4).ends(2, "has room for")
    north.ends(2, "has room for")


def test_a_resumed_run_pays_nothing_twice(deployment):
    sites = deployment.sites()
    for party in (deployment.paused(1, model__epsilon=100), *sites.values()):
        party.kill()
    for journal in deployment.out.glob("checkpoint/journal-*"):
        journal.unlink()
    deployment.sites()
    deployment.coordinator("--resume", model__epsilon=100).ends(0)
    found = deployment.results()
    assert found == expected(run=deployment.run_folder("north").name, epsilon=100)
    assert deployment.privacy("north")["epsilon_run"] == pytest.approx(found["summary"]["privacy"]["epsilon"])


def test_without_a_budget_a_site_still_states_its_noise_and_loss(deployment):
    deployment.sites(SITES[1:], once=False)
    deployment.site("north", policy__noise=2)
    deployment.coordinator().ends(0)
    own = deployment.privacy("north")
    assert (own["noise"], own["guaranteed"], own["runs_without_budget"]) == (2, False, 1)
    assert own["epsilon_all_runs"] == pytest.approx(deployment.results()["summary"]["privacy"]["epsilon"], rel=0.05)
    deployment.site("north", policy__epsilon=1)
    deployment.coordinator("--overwrite").ends(2, "'north'", "is spent")


def ask_with_noise(session, query, noise):
    (request,) = session.exchange(query).requests
    return session.send([replace(request, questions=(replace(request.questions[0], noise=noise),))])[0]


@pytest.mark.parametrize("noise", [0, 0.5, 1, 30])
def test_too_little_noise_is_refused_and_costs_nothing(noise):
    session = Session([site_of("north", ledger=(ledger := Ledger(b"own")), epsilon=1)])
    with pytest.raises(RunError, match=r"noise of at least 1|would be overspent"):
        ask_with_noise(session, marginals(), noise)
    assert ledger.loss == pytest.approx(accounting.DESCRIPTION_SHARE * WHOLE)


@pytest.mark.parametrize("same_name", [True, False], ids=["one name", "new names"])
@pytest.mark.parametrize("changing", ["the question", "the rules", "the table"])
def test_no_series_of_runs_gets_more_than_the_budget(tmp_path, same_name, changing):
    """The site restarts before each. The loss is counted here, from the answers that differ."""
    query, noise, answers = marginals(), 300.0, set()
    with pytest.raises((InputError, RunError), match=r"is spent|would be overspent"):  # noqa: PT012
        for turn in range(100):
            values = values_of("north", 50 + turn if changing == "the table" else 50)
            site = site_of("north", values, Ledger.open(tmp_path), epsilon=1)
            run = "run" if same_name else f"run-{turn}"
            session = Session([site], run, min_support=4 + turn if changing == "the rules" else 0)
            asked = marginals(mean=turn) if changing == "the question" else query
            answers.add(ask_with_noise(session, asked, noise).masked.tobytes())
    each = (1 + 1 + 6**2 + (6**2 / 2) ** 2) / noise**2  # the cells present, the whole ones, and two powers
    assert WHOLE / 3 < len(answers) * each <= WHOLE
    assert Ledger.open(tmp_path).loss <= WHOLE * (1 + 1e-8)


def test_descriptions_alone_spend_no_more_than_their_half_of_delta(monkeypatch):
    chances, real, ledger = [], description.under_budget, Ledger(b"own")

    def under_budget(table, min_support, loss, chance, stream, *rest):
        chances.append(chance)
        return real(table, min_support, loss, chance, stream)

    monkeypatch.setattr(description, "under_budget", under_budget)
    with pytest.raises(RunError, match="would be overspent"):  # noqa: PT012
        for turn in range(100):
            Session([site_of("north", ledger=ledger, epsilon=1)], min_support=4 + turn)
    assert 0.4e-6 < sum(chances) <= 0.5e-6
    assert ndtr((1 - accounting.naming_threshold(10, 1e-7)) / 10) == pytest.approx(1e-7)


@pytest.mark.parametrize(
    "query",
    [
        ClassCounts(()),
        ClassNames((), np.arange(3)),
        ToolGroups("mountain", marginals().variables, 2, 0),
        Finish(Predictor(spherical(np.zeros((2, 2)), np.ones(2), 1.0)), 0.0, (), False, detailed=True),
    ],
    ids=lambda query: type(query).__name__,
)
def test_a_statistic_with_no_bound_is_refused(query):
    session = Session([site_of("north", epsilon=1, services=["mountain"])])
    with pytest.raises(InputError, match="has no bound"):
        session.ask(query)


def test_a_description_under_a_budget_holds_only_noisy_counts():
    sites = [site_of(f"s{k}", values_of("north", 500), epsilon=1) for k in range(200)]
    *others, own = Session(sites).descriptions
    deviation = math.sqrt(3 / (accounting.DESCRIPTION_SHARE * WHOLE))  # its size, its labels, and their classes
    assert np.std([other.objects for other in others]) == pytest.approx(deviation, rel=0.2)
    assert not any(feature.support or feature.mean or feature.variance for feature in own.features)
    assert own.shapes == own.notes == ()
    with pytest.raises(InputError, match=r"policy\.epsilon"):
        site_of("north", epsilon=1, layouts=["columns"]).answer(1, Describe("run", "columns", "float64", 0))


def test_an_answer_that_cannot_be_recorded_is_not_sent(tmp_path):
    session = Session([site_of("north", ledger=Ledger.open(tmp_path), epsilon=1)])
    (tmp_path / "ledger.npz").unlink()
    (tmp_path / "ledger.npz").mkdir()
    with pytest.raises(RunError, match=r"cannot write its ledger\.npz") as failure:
        session.ask(marginals())
    assert str(tmp_path) not in str(failure.value)
