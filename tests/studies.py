"""Made-up multi-centre studies with three subtypes and known outcomes."""

import numpy as np
import pandas as pd

from s2cfcm.simulation.memory import fit_tables
from s2cfcm_common.settings.method import Method
from s2cfcm_site.tables import table_from_data

SHARES = 0.5, 0.3, 0.2
RATES = np.array([0.15, 0.3, 0.5])
STAYS = np.array([4.0, 6.0, 9.0])
HAZARDS = np.array([1.0, 1.8, 3.0])
ANALYSIS = {
    "describe": ["sex", "smoker", "income"],
    "outcomes": ["readmitted", "stay", {"time": "days", "event": "died"}],
}
EXACT = {"noise": 0, "min_support": 0}


def study(sizes=(260, 200, 140), seed=0, apart=7.0, gaps=0.06):
    """One frame, with each object's `site` and true `subtype`. Each site has a baseline hazard of its own."""
    rng = np.random.default_rng(seed)
    site = np.repeat(np.arange(len(sizes)), sizes)
    n = len(site)
    subtype = rng.choice(3, n, p=SHARES)
    numbers = rng.normal(size=(n, 4)) + apart * np.array([[0, 0, 0, 0], [1, 0, 0.5, 0], [1.2, 1, 0, 0]])[subtype]
    lives = rng.exponential(900 / HAZARDS[subtype] / (1 + site % 3 / 2))
    seen = np.minimum(rng.uniform(100, 1500, n), 730)
    frame = pd.DataFrame(
        {
            "site": [f"s{place}" for place in site],
            "subtype": subtype,
            "age": np.rint(50 + 3 * numbers[:, 0]),
            "bmi": np.round(24 + numbers[:, 1], 1),
            "marker": np.exp(numbers[:, 2] / 3),
            "score": numbers[:, 3],
            "sex": np.where(rng.random(n) < 0.35 + 0.15 * subtype, "male", "female"),
            "smoker": 1.0 * (rng.random(n) < 0.4),
            "income": rng.lognormal(10, 0.8, n),
            "readmitted": np.where(rng.random(n) < RATES[subtype], "yes", "no"),
            "stay": rng.gamma(2, STAYS[subtype] / 2),
            "days": np.ceil(np.minimum(lives, seen)),
            "died": 1 * (lives <= seen),
        }
    )
    for name in ("score", "sex", "income", "readmitted", "stay"):
        frame[name] = frame[name].mask(rng.random(n) < gaps)
    return frame


def by_site(frame):
    return {name: rows.drop(columns=["site", "subtype"]) for name, rows in frame.groupby("site")}


def analysed(frame, **settings):
    """The summary, and the frame with each object's `cluster`."""
    method = Method.model_validate({"layout": "rows", "clusters": 3, "stability": 0} | ANALYSIS | settings)
    fitted = fit_tables(method, {name: table_from_data(rows, None, name) for name, rows in by_site(frame).items()})
    clusters = np.concatenate([site.memberships.argmax(1) for site in fitted.sites])
    return fitted.summary, frame.sort_values("site", kind="stable").assign(cluster=clusters)


def outcome(summary, name):
    return next(own for own in summary["outcomes"] if own["outcome"] == name)
