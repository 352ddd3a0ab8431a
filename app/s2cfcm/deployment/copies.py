"""The summary as a site receives it. In a large federation it names only so many sites, so that its size is bounded."""

from typing import Any

import numpy as np

from s2cfcm.summary import Summary, with_notes

MAX_NAMED = 100


def copy_for(summary: Summary, site: int) -> Summary:
    """Past `MAX_NAMED` sites: this one and the peers that it weights most, and then all the rest as one."""
    names = summary["sites"]
    if len(names) <= MAX_NAMED:
        return summary
    weights = np.array(summary["beta"][site])
    weights[site] = np.inf
    order = np.argsort(-weights, kind="stable")
    named = np.sort(order[: MAX_NAMED - 1]).tolist()
    rest = order[MAX_NAMED - 1 :]
    together = np.max if summary["layout"] == "columns" else np.sum  # in columns, sites hold the same objects

    def folded(values: list[Any], combine: Any) -> list[Any]:
        return [values[k] for k in named] + [combine(np.array(values)[rest], axis=0).tolist()]

    standings = summary["standings"]
    influences = {key: float(np.mean([standings[k][key] for k in rest])) for key in ("influence", "expected_influence")}
    unknown = dict.fromkeys(standings[site]) | {"tested": 0, "suspect": False, "kept_own_model": False}
    unnamed = {names[k] for k in rest}
    notes = [note for note in summary["notes"] if note.partition(": ")[0] not in unnamed]
    settings = summary["settings"] | {"model": summary["settings"].get("model", {}) | {"peers": None}}
    resampling = summary.get("resampling")
    folding = f"This copy takes {len(rest):,} sites together. The coordinator's summary names them all."
    return with_notes(summary, [folding, *notes]) | {
        "settings": settings,
        "sites": [names[k] for k in named] + [f"{len(rest):,} others"],
        **{key: folded(summary[key], together) for key in ("objects", "labelled", "sizes")},
        "standings": [standings[k] for k in named] + [unknown | influences],
        "beta": [folded(summary["beta"][k], np.sum) for k in named] + [[0.0] * MAX_NAMED],
        "history": [entry | {"influence": folded(entry["influence"], np.mean)} for entry in summary["history"]],
        "differences": _of_named(summary.get("differences", []), unnamed),
        "outcomes": [own | {"by_site": _of_named(own["by_site"], unnamed)} for own in summary.get("outcomes", ())],
        "resampling": resampling and resampling | {"without_site": _of_named(resampling["without_site"], unnamed)},
    }


def _of_named(entries: list[dict[str, Any]], unnamed: set[str]) -> list[dict[str, Any]]:
    return [entry for entry in entries if entry["site"] not in unnamed]
