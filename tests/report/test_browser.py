"""The reports as Chromium lays them out and prints them."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from report.samples import AWKWARD, run_summary, saved, study_summary
from s2cfcm.report import write_report

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH")

SUMMARIES = {
    "usual": lambda: run_summary(),
    "one site": lambda: run_summary(sites=1),
    "12 sites": lambda: run_summary(sites=12, clusters=24),
    "100 sites": lambda: run_summary(sites=100, clusters=10),
    "200 features": lambda: run_summary(features=200, clusters=12),
    "awkward": lambda: run_summary(sites=8, features=8, clusters=8, awkward=True),
    "evidence": lambda: run_summary(evidence=[{"clusters": k, "bic": 1e5 * (k - 3) ** 2} for k in range(1, 41)]),
    "comparison": lambda: study_summary(),
    "sweep": lambda: study_summary({"split.labelled": [0.01, 0.05, 0.2]}),
    "awkward sweep": lambda: study_summary({AWKWARD[0]: AWKWARD[:7], "seed": [1, 2]}, AWKWARD[:7]),
}
RESULTS = ("rows_results", "columns_results", "unlabelled_results")
NAMES = [*SUMMARIES, *RESULTS, *(f"{name} site" for name in RESULTS)]

# Each page sits in a frame, with its own policy in force, and this script measures it from outside.
PROBE = """<pre id="found"></pre><script>onload = () => {
  const found = {};
  for (const frame of document.querySelectorAll("iframe")) {
    const page = frame.contentDocument, root = page.documentElement, clipped = [], overlapping = [];
    let smallest = Infinity;
    page.querySelectorAll("details").forEach(fold => fold.open = true);
    for (const svg of page.querySelectorAll("svg")) {
      const edge = svg.getBoundingClientRect(), upright = [];
      for (const text of svg.querySelectorAll("text")) {
        const box = text.getBoundingClientRect(), words = text.textContent;
        if (!words) continue;
        const size = parseFloat(getComputedStyle(text).fontSize) * edge.width / svg.viewBox.baseVal.width;
        smallest = Math.min(smallest, size);
        if (Math.max(edge.left - box.left, box.right - edge.right, edge.top - box.top, box.bottom - edge.bottom) > 1.5)
          clipped.push(words);
        if (text.hasAttribute("transform")) continue;
        for (const [other, at] of upright)
          if (Math.min(box.right - at.left, at.right - box.left, box.bottom - at.top, at.bottom - box.top) > 2.5)
            overlapping.push([other, words]);
        upright.push([words, box]);
      }
    }
    const wide = root.scrollWidth - root.clientWidth;
    frame.width = 390;
    found[frame.name] = {
      clipped, overlapping, smallest, overflow: [wide, root.scrollWidth - root.clientWidth], title: page.title,
      plots: page.querySelectorAll("svg").length,
      injected: page.querySelectorAll("b, i, img, script").length,
      loaded: frame.contentWindow.performance.getEntriesByType("resource").length,
    };
  }
  document.getElementById("found").textContent = JSON.stringify(found);
}</script>"""


def chromium(profile, *arguments):
    quiet = ["gpu", "quic", "background-networking", "component-update", "sync"]
    command = [CHROMIUM, "--headless", "--no-first-run", *(f"--disable-{name}" for name in quiet)]
    command += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command += [f"--user-data-dir={profile}", *arguments]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=300).stdout


@pytest.fixture(scope="module")
def measured(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    pages = {name: write_report(saved(make(), folder / name)) for name, make in SUMMARIES.items()}
    for name in RESULTS:
        results = request.getfixturevalue(name)
        pages |= {name: results / "report.html", f"{name} site": results / "sites/north/report.html"}
    frames = "".join(
        f'<iframe name="{name}" width="1100" srcdoc="{html.escape(path.read_text(encoding="utf-8"))}"></iframe>'
        for name, path in pages.items()
    )
    (folder / "all.html").write_text(f'<!doctype html><meta charset="utf-8">{PROBE}{frames}', encoding="utf-8")
    dom = chromium(folder / "profile", "--dump-dom", (folder / "all.html").as_uri())
    return json.loads(html.unescape(re.search('<pre id="found">(.*?)</pre>', dom, re.DOTALL)[1]))


@pytest.mark.parametrize("name", NAMES)
def test_every_label_can_be_read(measured, name):
    page = measured[name]
    assert page["plots"] >= 2
    assert page["clipped"] == []
    assert page["overlapping"] == []
    assert page["smallest"] >= 7.5
    assert page["overflow"] == [0, 0]


@pytest.mark.parametrize("name", NAMES)
def test_names_stay_text_and_nothing_is_loaded(measured, name):
    page = measured[name]
    assert (page["injected"], page["loaded"]) == (0, 0)
    assert page["title"].endswith("· s2cfcm")


def test_a_hundred_sites_print_on_a_few_pages(tmp_path):
    report = write_report(saved(run_summary(sites=100, features=200, clusters=10), tmp_path / "out"))
    chromium(tmp_path / "profile", f"--print-to-pdf={tmp_path / 'report.pdf'}", report.as_uri())
    assert 3 <= len(re.findall(rb"/Type /Page\b", (tmp_path / "report.pdf").read_bytes())) <= 8
