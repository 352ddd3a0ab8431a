"""A run's report: the federation's, and each site's own."""

from collections.abc import Collection, Sequence
from functools import cached_property

from s2cfcm.report import answers, classes, clusters, groups, objects, outcomes, privacy, sites, technical
from s2cfcm.report.blocks import Block, Card, Cell, Section
from s2cfcm.report.methods import methods
from s2cfcm.report.page import page
from s2cfcm.report.phrases import counted, in_words, sentences, shortened
from s2cfcm.report.records import Readability, Run, SitePrivacy
from s2cfcm_site.overview import Overview

_LAYOUTS = {"rows": "the same features of different objects", "columns": "different features of the same objects"}
_MAX_NOTES = 200
_MAX_OUTCOMES = 20


class RunPages:
    """Makes the parts that the sites' reports share only once."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._traits = clusters.traits_of(run)

    def federation(self, linked: Collection[str] = ()) -> str:
        """From the summary alone. `linked` names the sites whose own reports lie beside it."""
        run = self._run
        opening = answers.opening(run, self._traits)
        sections = [*self._findings, self._sites(linked), *self._appendices(opening), self._technical]
        footer = self._footer("shows no single object: it holds only what left the sites")
        return page(self._title(), self._about(), opening, sections, footer)

    def site(
        self,
        name: str | None,
        overview: Overview,
        ledger: SitePrivacy | None = None,
        readability: Readability | None = None,
        brief: bool = False,
    ) -> str:
        """A site's own report. A `brief` one leaves the federation's sections to the page two folders up.

        A deployed site states its privacy from its own `ledger`, so it need not trust the coordinator's word.
        """
        run = self._run
        own = [
            objects.confidence(overview),
            privacy.of_site(ledger) if ledger else privacy.of_run(run),
            privacy.of_columns(readability) if readability else None,
        ]
        # In columns, the features' centres never leave their site.
        centres = [] if self._traits else clusters.centres_of(overview.profiles)
        place = run.sites.index(name) if name in run.sites else None
        opening = answers.opening(run, self._traits or centres, place, own)
        names = objects.group_names(overview, run.names if len(run.names) == len(overview.groups) else ())
        here: list[Block | None] = [objects.projection(overview, names)]
        if not run.alone and overview.profiles.classes == run.cluster_classes:
            here.append(clusters.sizes(run, overview.profiles.sizes, centres, "This site's objects by cluster"))
            here.append(clusters.profiles(run.names, run.totals, centres) if centres else None)
        sections = [
            Section("Objects" if run.alone else "This site", here),
            Section("To label next", [objects.to_label(overview, names)]),
        ]
        if brief:
            link = Cell("The federation's report has the clusters, the sites and the notes.", link="../../report.html")
            sections.append(Section("Federation", [link]))
        else:
            sections = [*self._findings, *sections] if run.alone else [*sections, *self._findings]
            sections += [self._sites(), *self._appendices(opening), self._technical]
        title = f"Results at {shortened(name)}" if name else self._title()
        footer = self._footer("shows single objects and their ids. Share it only as you would share the table")
        return page(title, [shortened(run.name) if name else "", *self._about()], opening, sections, footer)

    def _title(self) -> str:
        run = self._run
        where = "in one table" if run.alone else f"across {len(run.sites):,} sites"
        where = f"applied at {in_words(run.sites, 3)}" if run.applied else where
        return shortened(run.name, 120) or f"{counted(len(run.totals), 'cluster')} {where}"

    def _footer(self, holds: str) -> str:
        return sentences(f"This page {holds}.", f"Run {shortened(self._run.run)}." if self._run.run else None)

    def _about(self) -> list[str]:
        run = self._run
        return [
            "" if run.alone else f"{len(run.sites):,} sites hold {_LAYOUTS.get(run.layout, run.layout)}",
            f"subgroup {in_words(run.settings['subgroup'])}" if run.settings.get("subgroup") else "",
            f"{counted(sum(run.totals), 'object')}, {f'{run.labels:,}' if run.labels else 'none'} labelled",
            counted(run.feature_count, "feature") if run.features else "",
        ]

    @cached_property
    def _findings(self) -> list[Section]:
        run = self._run
        described: list[Block | None] = [privacy.noisy_figures(run)]
        if len(run.totals) > 1:
            described.append(
                clusters.sizes(
                    run,
                    run.totals,
                    self._traits,
                    "Sizes and traits" if run.alone else "Sizes and traits, over all sites",
                )
            )
        if run.table1:
            described.append(clusters.table1(run, run.table1))
        elif self._traits:
            described.append(clusters.profiles(run.names, run.totals, self._traits))
        else:
            described.append("The features stay at the sites, so each site's own report shows the clusters in them.")
        evidence = [groups.evidence(run), groups.stability(run), groups.without_each_site(run)]
        return [
            Section("Validation", self._validation()),
            Section("Clusters", described),
            Section("Outcomes", self._outcomes()),
            Section("Classes", [classes.by_class(run)]),
            Section("Evidence", evidence),
        ]

    def _validation(self) -> list[Block | None]:
        run = self._run
        if not run.validation:
            return []
        return [
            *outcomes.beside_the_original(run)[:_MAX_OUTCOMES],
            clusters.table1(run, run.validation.table1, "The original's Table 1", folded=True),
        ]

    def _outcomes(self) -> list[Block | None]:
        run = self._run
        blocks: list[Block | None] = []
        for outcome in run.outcomes[:_MAX_OUTCOMES]:
            blocks.append(outcomes.by_cluster(run, outcome))
            if outcome.curves:
                from s2cfcm.report import charts, run_charts  # only now is matplotlib worth its import

                blocks.append(charts.inline(run_charts.survival, run, outcome))
            blocks.append(outcomes.by_site(run, outcome))
        if len(run.outcomes) > _MAX_OUTCOMES:
            blocks.append(f"outcomes.csv has all {len(run.outcomes):,}.")
        return blocks

    def _sites(self, linked: Collection[str] = ()) -> Section:
        run = self._run
        blocks = [
            sites.listing(run, linked),
            sites.accuracies(run),
            sites.hidden_scores(run),
            clusters.by_site(run, sites.in_order(run)),
            sites.differences(run),
            sites.beta(run) if len(run.sites) > 2 and not run.applied else None,
        ]
        return Section("Sites", blocks)

    def _appendices(self, opening: Sequence[Card]) -> list[Section]:
        notes = answers.other_notes(self._run, opening)
        more = f"summary.json has all {len(self._run.notes):,}." if len(notes) > _MAX_NOTES else None
        return [Section("Methods", methods(self._run)), Section("Notes", [notes[:_MAX_NOTES], more])]

    @cached_property
    def _technical(self) -> Section:
        run = self._run
        blocks = [None if run.applied else technical.convergence(run), technical.traffic(run), technical.constants(run)]
        return Section("Technical details", blocks, folded=True)
