"""A run's report: the federation's, and each site's own."""

import json
from collections.abc import Callable
from functools import cached_property
from urllib.parse import quote

from s2cfcm.report import answers, differences, performance, privacy, run_plots, site_plots
from s2cfcm.report.canvas import Plot
from s2cfcm.report.markup import Content, Markup, folded, join, table, tag
from s2cfcm.report.page import Section, figure, long_table, notes_section, page, section
from s2cfcm.report.phrases import byte_size, counted, number, percent, points, shortened, spaced
from s2cfcm.report.records import Readability, Run, SitePrivacy
from s2cfcm_site.overview import Overview, Profiles

_LAYOUTS = {"rows": "the same features of different objects", "columns": "different features of the same objects"}
_MEANINGS = {
    "Gain": "Alone and together are accuracies on held-out labels, and gain is their difference in points.",
    "Contribution": "Contribution is how far the site moves its peers' accuracy, in points.",
    "Held out": "With few labels these are rough.",
    "Mean β": "Mean β is the weight that a site gets from its peers, and a suspect one gets little.",
}
_MOST_ROWS = 500
_MOST_TABLED_CLUSTERS = 40
_MOST_TABLED_FEATURES = 1000


class RunPages:
    """Draws the parts that the sites' reports share only once."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._alone = len(run.sites) == 1

    def federation(self, linked: frozenset[str] = frozenset()) -> str:
        """From the summary alone. `linked` names the sites whose own reports lie beside it."""
        run = self._run
        opening = [answers.convergence(run), answers.clusters(run, run.shared_profiles)]
        opening += filter(None, [performance.answer(run)])
        if not self._alone:
            opening += [answers.gains(run), answers.suspects(run)]
        if run.scores:
            opening.append(answers.hidden_scores(run.scores))
        opening += filter(None, [privacy.of_run(run)])
        clusters = self._clusters(run.shared_profiles)
        sections = [self._sites(linked), self._differences, self._beta, clusters, self._performance, *self._shared]
        title = "One site" if self._alone else f"A federation of {len(run.sites):,} sites"
        return page(title, self._about(), opening, sections, self._footer("holds only what left the sites"))

    def site(
        self,
        name: str | None,
        overview: Overview,
        ledger: SitePrivacy | None = None,
        brief: bool = False,
        readability: Readability | None = None,
    ) -> str:
        """A site's own report. A `brief` one leaves the federation's sections to the page two folders up.

        A deployed site states its privacy from its own `ledger`, so it need not trust the coordinator's word.
        """
        run = self._run
        opening = [answers.convergence(run), answers.clusters(run, overview.profiles)]
        opening += filter(None, [performance.answer(run)])
        if name in run.sites and not self._alone:
            opening += [answers.own_gain(run, run.standings[run.sites.index(name)]), answers.suspects(run)]
        opening += filter(
            None, [answers.certainty(overview), privacy.of_site(ledger) if ledger else privacy.of_run(run)]
        )
        if readability:
            opening.append(privacy.of_columns(readability))
        clusters = self._clusters(overview.profiles, own=True, by_site=not brief)
        sections: list[Section | None] = [clusters, _objects(overview)]
        if brief:
            link = tag("a", "the federation's report", href="../../report.html")
            sections.append(section("Federation", ["The sites, β, J and any notes are in ", link, "."]))
        else:
            sections += [self._performance, self._sites(frozenset()), self._differences, self._beta, *self._shared]
        title = f"Site {shortened(name)}" if name else f"Clusters of {counted(overview.objects, 'object')}"
        footer = self._footer("shows single objects and their ids. Share it only as you would share the table")
        return page(title, self._about(), opening, sections, footer)

    def _footer(self, holds: str) -> str:
        return f"This page {holds}." + f" Run {shortened(self._run.run)}." * bool(self._run.run)

    def _about(self) -> str:
        run = self._run
        labelled = max(run.labelled) if run.layout == "columns" else sum(run.labelled)
        labelled = run.federation.labelled if run.federation else labelled
        # Each category has a centre of its own, but the user counts columns.
        features = {name.partition(" = ")[0] for name in run.features}
        parts = [
            None if self._alone else f"Sites hold {_LAYOUTS.get(run.layout, run.layout)}",
            f"{counted(sum(run.totals), 'object')}, {f'{labelled:,}' if labelled else 'none'} labelled",
            counted(len(features), "feature") if features else None,
            None if self._alone else f"{run.method} method",
            counted(len(run.notes), "note") if run.notes else None,
        ]
        return " · ".join(filter(None, parts))

    def _sites(self, linked: frozenset[str]) -> Section | None:
        run = self._run
        if self._alone:
            return None
        order = run.least_heard() if len(run.sites) > run_plots.FEW_SITES else range(len(run.sites))
        shown = [(run.sites[site], run.standings[site], site) for site in order[:_MOST_ROWS]]
        weight = f"{{:.{len(str(len(run.sites))) + 1}f}}".format
        hidden = run.scores.by_site if run.scores else {}
        columns: dict[str, tuple[list[float | None], Callable[[float | None], str]]] = {
            "Objects": ([run.objects[site] for _, _, site in shown], number),
            "Labelled": ([run.labelled[site] for _, _, site in shown], number),
            "Held out": ([standing.tested or None for _, standing, _ in shown], number),
            "Alone": ([standing.accuracy_alone for _, standing, _ in shown], percent),
            "Together": ([standing.accuracy_together for _, standing, _ in shown], percent),
            "Gain": ([standing.gain for _, standing, _ in shown], points),
            "Contribution": ([standing.contribution for _, standing, _ in shown], points),
            "On hidden labels": ([hidden.get(name, {}).get("accuracy") for name, _, _ in shown], percent),
            "Mean β": ([standing.influence for _, standing, _ in shown], weight),
            "Expected β": ([standing.expected_influence for _, standing, _ in shown], weight),
        }
        cells = {
            title: list(map(write, values))
            for title, (values, write) in columns.items()
            if any(value is not None for value in values)
        }
        names = [
            join(
                tag("a", shortened(name), href=f"sites/{quote(name)}/report.html")
                if name in linked
                else shortened(name),
                [[" ", tag("span", flag, class_="flag")] for flag in standing.flags],
            )
            for name, standing, _ in shown
        ]
        lead = [meaning for title, meaning in _MEANINGS.items() if title in cells]
        if caveat := privacy.noisy_figures(run):
            lead.append(caveat)
        if any(standing.kept_own_model for _, standing, _ in shown):
            lead.append("A site that kept its own model avoids the loss that the table shows for it.")
        if len(run.sites) > run_plots.FEW_SITES:
            lead.append("The least heard come first.")
        if linked:
            lead.append("Each name opens the site's own report.")
        rows = list(zip(names, *cells.values(), strict=True))
        listing = long_table(["Site", *cells], rows, len(run.sites), "summary.json")
        return section("Sites", " ".join(lead), self._gains, listing)

    @cached_property
    def _performance(self) -> Section | None:
        run = self._run
        if not run.performance:
            return None
        header, rows = performance.by_class(run.performance, _MOST_ROWS)
        listing = long_table(_titles(header), rows, len(run.performance.classes), "summary.json")
        return section("Classes", performance.meaning(run), listing)

    @cached_property
    def _differences(self) -> Section | None:
        run = self._run
        lead = differences.coinciding(run)
        if not run.differences:
            return section("How the sites differ", lead) if lead else None
        header, rows = differences.largest(run, _MOST_ROWS)
        listing = long_table(_titles(header), rows, len(run.differences), "summary.json", text_columns=3)
        return section("How the sites differ", " ".join(filter(None, [lead, differences.MEANING])), listing)

    @cached_property
    def _gains(self) -> Markup | None:
        return figure(run_plots.gains(self._run))

    @cached_property
    def _beta(self) -> Section | None:
        if len(self._run.sites) < 3:
            return None
        lead = (
            "Each site shares a weight of 1 among its peers, and gives more to those that agree with it. "
            "β measures agreement, which is not always worth: a site can be sound and different."
        )
        return section("Who listens to whom", lead, _beside(run_plots.beta(self._run), run_plots.influence(self._run)))

    @cached_property
    def _sizes(self) -> Markup | None:
        if self._alone or len(self._run.cluster_classes) == 1:
            return None
        return join(tag("h3", "Sizes by site"), run_plots.sizes(self._run).figure())

    @cached_property
    def _evidence(self) -> Markup | None:
        if not (plot := run_plots.evidence(self._run)):
            return None
        entries = self._run.evidence[:_MOST_ROWS]
        best = min(entry.bic for entry in entries)
        rows = [[number(entry.clusters), number(entry.bic), number(entry.bic - best, 2)] for entry in entries]
        listing = folded("The evidence as a table", table(["Clusters", "BIC", "Above the lowest"], rows))
        return join(tag("h3", "How many clusters?"), plot.figure(), listing)

    def _clusters(self, profiles: Profiles, own: bool = False, by_site: bool = True) -> Section:
        if len(profiles.sizes) == 1:
            centre = [tag("h3", "Its centre"), _all_centres(profiles)] if profiles.features else None
            lead = "All the objects are in one cluster, so nothing sets any apart."
            return section("Clusters", lead, self._evidence if by_site else None, centre)
        lead = "Each object counts in the cluster where its membership is highest."
        if self._run.privacy and self._run.model.get("prototypes", 1) != 1:
            lead += " Memberships blend the clusters with a discriminant, so the centres alone do not decide them."
        if own and not self._alone:
            lead += " The sizes and centres are this site's own."
        elif not profiles.features:
            lead += " The centres stay at the sites, so each site's own report shows them in its features."
        return section(
            "Clusters",
            lead,
            _cluster_table(profiles),
            [tag("h3", "Profiles"), figure(run_plots.profiles(profiles)), _all_centres(profiles)]
            if profiles.features
            else None,
            [self._sizes, self._evidence] if by_site else None,
        )

    @cached_property
    def _shared(self) -> list[Section | None]:
        return [notes_section(self._run.notes), self._descent(), self._traffic(), self._model()]

    def _descent(self) -> Section:
        run = self._run
        names = run_plots.term_names(run)
        rows = []
        for stage, places in run_plots.stages(run).items():
            last = run.history[places[-1]]
            seconds = sum(run.history[place].seconds for place in places)
            ends = (number(last.terms.get(name), 4) for name in names)
            rows.append([stage, number(len(places)), number(seconds, 2), number(last.objective, 5), *ends])
        return section(
            "Convergence",
            "The run lowers an objective, J, stage by stage. The table gives J and its terms at the end of each.",
            _beside(run_plots.objective(run), run_plots.terms(run)),
            table(["Stage", "Rounds", "Seconds", "J", *map(spaced, names)], rows),
        )

    def _traffic(self) -> Section | None:
        if self._alone:
            return None
        kinds = self._run.traffic.values()
        up, down = sum(kind.up for kind in kinds), sum(kind.down for kind in kinds)
        content = {
            "rows": " Sites sent names, counts and statistics of groups of objects, such as the clusters' centres.",
            "columns": " Sites sent their objects' hashed ids, labels and rounded memberships, but no feature values.",
        }
        if self._run.federation:
            content["columns"] = (
                " Sites sent pseudonyms, a few totals, and masked labels and evidence, whose sums only the sites "
                "that hold an object could read."
            )
        if self._run.privacy:
            content["rows"] = (
                " Sites sent names, counts and rough scales, masked sums of which only the totals could be read, "
                "and a few statistics of their own."
            )
        lead = f"{byte_size(up)} left the sites, and {byte_size(down)} was sent to them."
        return section("What was sent", lead + content.get(self._run.layout, ""), figure(run_plots.traffic(self._run)))

    def _model(self) -> Section | None:
        chosen = [[spaced(key), _constant(value)] for key, value in self._run.model.items()]
        indices = [[spaced(key), number(value)] for key, value in self._run.validity.items()]
        tables = [
            table([title, "Value"], rows) for title, rows in (("Constant", chosen), ("Validity index", indices)) if rows
        ]
        return section("Model", None, tag("div", tables, class_="pair")) if tables else None


def _titles(header: list[str]) -> list[str]:
    """Capitalised, with acronyms kept."""
    return [title[:1].upper() + title[1:] for title in header]


def _constant(value: object) -> str:
    if isinstance(value, float):
        return number(value)
    return shortened(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def _beside(*plots: Plot | None) -> Markup:
    """Side by side if they are narrow."""
    figures = [plot.figure() for plot in plots if plot]
    return tag("div", figures, class_="pair") if all(plot.width < 600 for plot in plots if plot) else join(figures)


def _cluster_table(profiles: Profiles) -> Markup:
    shown = run_plots.largest(profiles.sizes, _MOST_ROWS)
    total = max(sum(profiles.sizes), 1)
    words: dict[str, list[Content]] = {"Cluster": [f"#{cluster}" for cluster in shown]}
    if any(name is not None for name in profiles.classes):
        words["Class"] = [shortened(profiles.classes[cluster] or "(unlabelled)") for cluster in shown]
    if profiles.features:
        words[answers.TRAITS.capitalize()] = [*answers.traits(profiles, shown)]
    sizes = [profiles.sizes[cluster] for cluster in shown]
    rows = list(zip(*words.values(), map(number, sizes), (percent(size / total) for size in sizes), strict=True))
    return long_table([*words, "Objects", "Share"], rows, len(profiles.sizes), "summary.json", len(words))


def _all_centres(profiles: Profiles) -> Markup:
    shown = run_plots.largest(profiles.sizes, _MOST_TABLED_CLUSTERS)
    count = min(len(profiles.features), _MOST_TABLED_FEATURES)
    rows = (
        [shortened(profiles.features[k]), *(run_plots.centre_text(profiles, k, profiles.centres[c][k]) for c in shown)]
        for k in sorted(profiles.ranking()[:count])
    )
    which = (
        f"the {count:,} most telling features"
        if count < len(profiles.features) + profiles.left_out
        else "every feature"
    )
    centres = "centres" if len(profiles.sizes) > 1 else "centre"
    return folded(f"The {centres} as a table, with {which}", table(["Feature", *(f"#{c}" for c in shown)], rows))


def _objects(overview: Overview) -> Section:
    rows = [
        [
            f"{rank} · {site_plots.LETTERS[rank - 1]}" if rank <= len(site_plots.LETTERS) else str(rank),
            shortened(doubt.id),
            *(
                f"{shortened(overview.groups[group], 40)} ({percent(share, 0)})"
                for group, share in zip(doubt.groups, doubt.memberships, strict=True)
            ),
        ]
        for rank, doubt in enumerate(overview.doubts, 1)
    ]
    lead = "These unlabelled objects are the most evenly torn, so their labels would teach the most."
    if overview.by_row:
        lead += " Rows count from 1, below the header."
    headings = ["Rank", "Row" if overview.by_row else "Id", "Most likely", "Or else"]
    doubts = [
        tag("h3", "To label next"),
        tag("p", lead, class_="lead"),
        long_table(headings, rows, text_columns=4, first=len(site_plots.LETTERS)),
    ]
    return section("Objects", None, site_plots.projection(overview).figure(), doubts if rows else None)
