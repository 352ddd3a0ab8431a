"""The reports as Chromium lays them out and prints them."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from report.samples import AWKWARD, clinical_summary, run_summary, saved, study_summary, validated
from s2cfcm.report import report_html, write_report

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH")

SUMMARIES = {
    "usual": lambda: run_summary(),
    "12 sites": lambda: run_summary(sites=12, clusters=24),
    "100 sites": lambda: run_summary(sites=100, clusters=10),
    "awkward": lambda: run_summary(sites=8, features=8, clusters=8, awkward=True),
    "clinical": lambda: clinical_summary(),
    "awkward validation": lambda: validated(clinical_summary(7, awkward=True)),
    "sweep": lambda: study_summary({"split.labelled": [0.01, 0.05, 0.2]}),
    "awkward sweep": lambda: study_summary({AWKWARD[0]: AWKWARD[:7], "seed": [1, 2]}, AWKWARD[:7]),
}
RESULTS = ("rows_results", "columns_results", "unlabelled_results")
NAMES = [*SUMMARIES, *RESULTS]

# Each page sits in a frame, with its own policy in force, and this script measures it from outside.
PROBE = """<pre id="found"></pre><script>
const luminance = ([r, g, b]) => [r, g, b].map(c => (c /= 255) <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4)
  .reduce((sum, c, k) => sum + c * [0.2126, 0.7152, 0.0722][k], 0);
const channels = colour => colour.match(/[\\d.]+/g).map(Number);
const ground = element => {
  const [r, g, b, alpha = 1] = channels(getComputedStyle(element).backgroundColor);
  if (alpha == 1) return [r, g, b];
  return ground(element.parentElement).map((c, k) => c * (1 - alpha) + alpha * [r, g, b][k]);
};
const contrast = element => {
  const style = getComputedStyle(element), ink = channels(element.tagName == "text" ? style.fill : style.color);
  const [dark, light] = [luminance(ink), luminance(ground(element))].sort((a, b) => a - b);
  return (light + 0.05) / (dark + 0.05);
};
onload = () => {
  const found = {};
  for (const frame of document.querySelectorAll("iframe")) {
    const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];
    const own = found[frame.name] = {
      title: page.title, injected: all("b, i, img, script").length, cut: [], smallest: Infinity,
      loaded: frame.contentWindow.performance.getEntriesByType("resource").length,
    };
    all("details").forEach(fold => fold.open = true);
    for (const width of [1100, 870, 390]) {
      frame.width = width;
      const right = page.documentElement.clientWidth;
      for (const part of all("td, th, p, li, a, svg"))
        if (part.getBoundingClientRect().right > right || (part.clientWidth && part.scrollWidth > part.clientWidth + 1))
          own.cut.push([width, part.outerHTML.slice(0, 120)]);
      for (const text of all(".chart text")) {
        const svg = text.ownerSVGElement, edge = svg.getBoundingClientRect(), box = text.getBoundingClientRect();
        const size = parseFloat(getComputedStyle(text).fontSize) * edge.width / svg.viewBox.baseVal.width;
        own.smallest = Math.min(own.smallest, size);
        if (Math.max(edge.left - box.left, box.right - edge.right, edge.top - box.top, box.bottom - edge.bottom) > 1.5)
          own.cut.push([width, text.outerHTML]);
      }
    }
    const written = all("h1, h2, p, a, th, td:not(.bar), small, .flag, figcaption, text");
    own.paper = luminance(ground(page.body));
    own.contrast = Math.min(...written.map(contrast));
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
    pages = {name: report_html(make()) for name, make in SUMMARIES.items()}
    for name in RESULTS:
        pages[name] = (request.getfixturevalue(name) / "sites/north/report.html").read_text(encoding="utf-8")
    pages["dark"] = pages["clinical"]
    # A frame prefers the colour scheme of the element that holds it.
    frames = "".join(
        f'<iframe name="{name}" style="color-scheme:{"dark" if name == "dark" else "light"}" '
        f'srcdoc="{html.escape(page)}"></iframe>'
        for name, page in pages.items()
    )
    (folder / "all.html").write_text(f'<!doctype html><meta charset="utf-8">{PROBE}{frames}', encoding="utf-8")
    dom = chromium(folder / "profile", "--dump-dom", (folder / "all.html").as_uri())
    return json.loads(html.unescape(re.search('<pre id="found">(.*?)</pre>', dom, re.DOTALL)[1]))


@pytest.mark.parametrize("name", NAMES)
def test_nothing_is_cut_off_on_a_desktop_or_a_phone(measured, name):
    assert measured[name]["cut"] == []
    assert (measured[name]["smallest"] or 9) >= 8  # None without a chart


@pytest.mark.parametrize("name", NAMES)
def test_names_stay_text_and_nothing_is_loaded(measured, name):
    page = measured[name]
    assert (page["injected"], page["loaded"]) == (0, 0)
    assert page["title"].endswith("· s2cfcm")


def test_all_text_has_contrast_in_both_themes(measured):
    assert measured["dark"]["paper"] < 0.05 < 0.9 < measured["clinical"]["paper"]
    assert min(page["contrast"] for page in measured.values()) >= 4.5  # WCAG's level AA


def test_a_hundred_sites_print_on_a_few_pages(tmp_path):
    report = write_report(saved(run_summary(sites=100, features=200, clusters=10), tmp_path / "out"))
    chromium(tmp_path / "profile", f"--print-to-pdf={tmp_path / 'report.pdf'}", report.as_uri())
    assert 3 <= len(re.findall(rb"/Type /Page\b", (tmp_path / "report.pdf").read_bytes())) <= 8
