"""How to turn one table into a federation whose answers are known."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal, TypeAlias

from pydantic import AfterValidator, Field, PositiveInt, ValidationInfo

from s2cfcm_common.settings.base import Settings
from s2cfcm_common.settings.loading import beside_the_file
from s2cfcm_common.settings.method import MAX_SITES, Layout

BUNDLED = ("iris", "wine", "breast_cancer", "digits")
_USUAL_SITES = 4


def existing(path: Path, remedy: str = "Check the path, which is relative to this file") -> Path:
    try:
        if path.is_file():
            return path
    except OSError as error:
        raise ValueError(f"{path} cannot be read: {error.strerror}. {remedy}") from None
    raise ValueError(f"there is no file {path}. {remedy}")


def _bundled_or_file(name: str, info: ValidationInfo) -> str:
    if name in BUNDLED:
        return name
    return str(existing(beside_the_file(Path(name), info), f"Check the path, or name one of {', '.join(BUNDLED)}"))


Share: TypeAlias = Annotated[float, Field(ge=0, le=1)]
SiteNumbers: TypeAlias = Annotated[list[PositiveInt], Field(min_length=1)] | Literal["all"]
Conflict: TypeAlias = tuple[str, str]  # a dotted key, and what is wrong with it


def site_places(numbers: SiteNumbers, count: int) -> list[int]:
    return list(range(count)) if numbers == "all" else sorted({number - 1 for number in numbers})


class Fault(Settings):
    """Damage to some sites' tables. Their objects are left out of the overall scores, unless no site is sound."""

    sites: SiteNumbers = Field([1])
    """The damaged sites, numbered from 1, or `all`. Overall scores leave out their objects, even at a level of
    0, unless no site is sound.
    """
    wrong_labels: Share = 0.0
    """The share of their labels that name the next class."""
    scrambled: Share = 0.0
    """Rows layout: the share of their columns that stand under another's header, numbers among numbers and
    categories among categories.
    """
    misjoined: Share = 0.0
    """Columns layout: the share of their rows that carry another object's id."""
    noise: Annotated[float, Field(ge=0, le=1e6)] = 0.0
    """Gaussian noise on their numbers, in standard deviations of each column."""
    missing: Share = 0.0
    """The share of their cells that are emptied."""


class Split(Settings):
    """One table, dealt out to sites. The labels that they are not given score the result."""

    data: Annotated[str, AfterValidator(_bundled_or_file), Field(examples=list(BUNDLED))]
    """A file, relative to this one, or a table that scikit-learn ships: iris, wine, breast_cancer or digits."""
    objects: PositiveInt | None = None
    """Use a random sample of at most this many objects. By default all."""
    sites: Annotated[int, Field(ge=1, le=MAX_SITES)] | None = None
    """How many sites, named `site1`, `site2` and so on. By default 4, unless `sizes`, `features` or `by` says."""
    sizes: Annotated[list[Annotated[float, Field(gt=0, le=1e12)]], Field(min_length=1, max_length=MAX_SITES)] | None = (
        None
    )
    """The sites' relative sizes, such as `[4, 1, 1]`: objects in rows, features in columns. By default equal."""
    skew: Annotated[float, Field(ge=1e-3, le=1e6)] | None = None
    """Rows: each class is shared out by a Dirichlet draw of this concentration: 0.1 is severe and 100 nearly
    even. `sizes` then hold on average. By default objects are dealt without regard to class.
    """
    least_objects: PositiveInt = 12
    """With `skew`, smaller sites are topped up to this size from the largest."""
    by: str | None = None
    """Rows: a column such as `hospital`, whose sorted values are the sites, in place of a random deal."""
    features: (
        Annotated[list[Annotated[list[str], Field(min_length=1)]], Field(min_length=1, max_length=MAX_SITES)] | None
    ) = None
    """Columns: each site's features by name or pattern, such as `[[age, sex], [lab_*]]`. By default dealt at random."""
    labelled: Share = 0.05
    """The share of each class that keeps its label, among the objects of the sites in `labels_at`."""
    least_labels: Annotated[int, Field(ge=0, le=10**9)] = 1
    """The fewest labels for each class, unless `labelled` is 0."""
    labels_at: SiteNumbers | None = None
    """The sites that have labels, numbered from 1, or `all`. By default all in rows, and the first in columns."""
    faults: Annotated[list[Fault], Field(max_length=MAX_SITES)] = Field([])
    """Damage to do, in order, such as `[{sites: [1, 2], noise: 1}]`."""

    @property
    def count(self) -> int:
        """How many sites, if not named `by` a column."""
        return self.sites or len(self.sizes or self.features or ()) or _USUAL_SITES

    def labelled_sites(self, layout: Layout, count: int) -> list[int]:
        if not self.labelled:
            return []
        return site_places(self.labels_at or ("all" if layout == "rows" else [1]), count)

    def conflicts(self, layout: Layout) -> Iterator[Conflict]:
        """Keys that are valid alone, but not together."""
        other = "columns" if layout == "rows" else "rows"
        for key in ("features",) if layout == "rows" else ("skew", "by"):
            if getattr(self, key) is not None:
                yield f"split.{key}", f"applies only to the {other} layout. Remove it."
        for key, rivals in {"by": ("sites", "sizes", "skew"), "features": ("sizes",)}.items():
            for rival in rivals:
                if getattr(self, key) is not None and getattr(self, rival) is not None:
                    yield f"split.{rival}", f"cannot be used with split.{key}, which decides what sites hold. Keep one."
        for key, entries in {"sizes": self.sizes, "features": self.features}.items():
            if self.sites and entries and len(entries) != self.sites:
                yield f"split.{key}", f"has {len(entries)} entries for {self.sites} sites. Give one for each."
        wrong, right = ("misjoined", "scrambled") if layout == "rows" else ("scrambled", "misjoined")
        for place, fault in enumerate(self.faults):
            if getattr(fault, wrong):
                yield f"split.faults.{place}.{wrong}", f"applies only to the {other} layout. Use `{right}`."
        if self.by is None:
            yield from self.site_conflicts(layout, self.count)

    def site_conflicts(self, layout: Layout, count: int) -> Iterator[Conflict]:
        named = {"split.labels_at": self.labels_at} | {
            f"split.faults.{place}.sites": fault.sites for place, fault in enumerate(self.faults)
        }
        for key, numbers in named.items():
            if isinstance(numbers, list) and max(numbers) > count:
                yield key, f"there is no site {max(numbers)}. Number the sites from 1 to {count}."
        for place, fault in enumerate(self.faults):
            labelled = self.labelled_sites(layout, count)
            if fault.wrong_labels and labelled and set(labelled).isdisjoint(site_places(fault.sites, count)):
                yield f"split.faults.{place}.wrong_labels", "these sites have no labels. Add them to split.labels_at."
