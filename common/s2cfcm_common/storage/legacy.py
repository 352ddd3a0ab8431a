"""Recognises the files that s2cfcm 0.1.0 wrote, in folders that have no manifest.

A file counts if it has one of that version's names and begins as that version began it. These lists never grow.
"""

import glob
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from s2cfcm_common.storage.disk import is_plain_file

_HEAD_BYTES = 4096
_ARCHIVE = rb"PK\x03\x04.{26}format\.npy"
_BEGINNINGS = {
    "audit.jsonl": rb'\{"time": "[^"]+", "kind": "\w+", "run": |\Z',
    "experiment.yaml": rb"layout: \w+\n(method: \w+\nclusters: |sites:\n- data: data/north\.csv\n)",
    "id.secret": rb"[0-9a-f]{64}\Z",
    "memberships.csv": rb"id,cluster,(label,predicted,)?cluster_0\b",
    "model.npz": _ARCHIVE,
    "overview.json": rb'\{"objects":\d+,"unlabelled":',
    "provenance.json": rb'\{\n "format": 1,\n "experiment": "',
    "report.html": rb"<!doctype html>\n.*s2cfcm</title>",
    "results.csv": rb"setting,([^\n]*,)?repeat,method,status,",
    "results.md": rb"(Scores|Costs): [^\n]*\n\n\| [^\n]*\n\|(---\|)*(--:\|)+\n",
    "results.tex": rb"% Needs \\usepackage\{booktabs\}\n\\begin\{table\}",
    "state.npz": _ARCHIVE,
    "summary.json": rb'\{\n "format": 1,\n ("run": "[^"]*"|"kind": "study"),\n "layout": ',
    "trials.jsonl": rb'\{"format": 1, "experiment": "',
    "data/*.csv": rb"pixel_0,pixel_1,",  # the demo's
    "data/*.parquet": rb"PAR1",
}
_OF_A_SITE = ("memberships.csv", "model.npz", "overview.json", "report.html")


def results(folder: Path) -> set[str]:
    """Return the files of a finished run or study."""
    if not _recognised(folder, ["summary.json"]):
        return set()
    try:
        summary = json.loads((folder / "summary.json").read_bytes())
    except ValueError:
        return set()
    return _results(folder, summary.get("sites", ()), was_split="scores" in summary)


def work(folder: Path) -> set[str]:
    """Return the files of a checkpoint, or of a deployed site's run."""
    names = ["id.secret", "state.npz", "trials.jsonl", "summary.json", "audit.jsonl", *_OF_A_SITE]
    found = _recognised(folder, names + _of_sites(_sites_in(folder)))
    if "state.npz" in found and is_plain_file(folder, "id.secret"):  # the state was made with it, whatever it holds
        found.add("id.secret")
    return found


def pages(folder: Path) -> set[str]:
    return _recognised(folder, ["report.html", *(f"sites/{site}/report.html" for site in _sites_in(folder))])


def drafts(folder: Path) -> dict[Path, set[str]]:
    """Return the drafts of `folder` that a killed run left, in it or beside it, and their files."""
    prefix = ".draft-" + "[0-9a-f]" * 8
    found = {}
    for draft in (*folder.glob(f"{prefix}-results"), *folder.parent.glob(f"{prefix}-{glob.escape(folder.name)}")):
        if _recognised(draft, ["provenance.json", "summary.json"]):
            sites = _sites_in(draft) + [path.stem for path in draft.glob("data/*")]
            found[draft] = _results(draft, sites, was_split=True)
    return found


def _results(folder: Path, sites: Sequence[str], was_split: bool) -> set[str]:
    """Return the results of these sites. Their Parquet tables count only if a `split` wrote them."""
    names = ["summary.json", "provenance.json", "results.csv", "results.md", "results.tex", *_OF_A_SITE]
    names += _of_sites(sites)
    if was_split:
        names += [f"data/{site}.parquet" for site in sites]
    if _recognised(folder, ["provenance.json"]):
        names.append("experiment.yaml")
    elif sites == ["north", "east", "south", "faulty"]:  # the demo records no provenance
        names += ["experiment.yaml", *(f"data/{site}.csv" for site in sites)]
    return _recognised(folder, names)


def _sites_in(folder: Path) -> list[str]:
    return [path.name for path in folder.glob("sites/*")]


def _of_sites(sites: Iterable[str]) -> list[str]:
    return [f"sites/{site}/{name}" for site in sites for name in ("audit.jsonl", *_OF_A_SITE)]


def _recognised(folder: Path, names: Iterable[str]) -> set[str]:
    found = set()
    for name in names:
        path = folder / name
        if is_plain_file(folder, name):
            beginning = _BEGINNINGS[f"data/*{path.suffix}" if name.startswith("data/") else path.name]
            with path.open("rb") as file:
                if re.match(beginning, file.read(_HEAD_BYTES), re.DOTALL):
                    found.add(name)
    return found
