"""An experiment file: the method, and the sites to run it on."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, TypeAlias

from pydantic import AfterValidator, Field

from s2cfcm_common.names import caseless
from s2cfcm_common.settings.analysis import Event
from s2cfcm_common.settings.base import Settings
from s2cfcm_common.settings.loading import FilePath
from s2cfcm_common.settings.method import MAX_SITES, Method
from s2cfcm_common.settings.schema import Schema

SITE_NAME = r"\w([\w .'&()-]{0,62}[\w)])?"


def _folder_name(name: str) -> str:
    name = unicodedata.normalize("NFC", name)  # macOS may write é as two characters
    if not re.fullmatch(SITE_NAME, name):
        raise ValueError(
            "a site's name is also a folder's: use up to 64 letters, digits, spaces and _ . - ' & ( ), "
            "beginning and ending with a letter or digit"
        )
    if Path(os.path.abspath(name)).name != name:  # noqa: PTH100 (Windows turns CON, NUL and the like into devices)
        raise ValueError(f"a site's name is also a folder's, and this system reserves {name!r}: choose another")
    return name


SiteName: TypeAlias = Annotated[str, AfterValidator(_folder_name)]


class SiteEntry(Settings):
    """One site of a simulation."""

    name: SiteName
    """Names the site in results."""
    data: FilePath
    """The site's table, relative to this file."""
    table_schema: Schema = Field(Schema(), alias="schema")
    """Overrides the experiment's `schema`, key by key."""


def distinct_names(sites: Sequence[SiteEntry]) -> Sequence[SiteEntry]:
    counts = Counter(site.name.casefold() for site in sites)
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise ValueError(f"two sites are named {repeated[0]!r}; give each a name of its own")
    return sites


class TableSettings(Settings):
    table_schema: Schema = Field(Schema(), alias="schema")
    """How to read the tables."""

    def source_of(self, site: SiteEntry) -> tuple[Path, Schema]:
        """Where a site's table is, and how to read it."""
        keys = self.table_schema.model_dump() | site.table_schema.model_dump(exclude_unset=True)
        return site.data, self.for_reading(Schema.model_validate(keys))

    def for_reading(self, schema: Schema) -> Schema:
        return schema


class TableMethod(TableSettings, Method):
    """What to compute, and how to read the tables."""

    def for_reading(self, schema: Schema) -> Schema:
        """One user wrote all these settings, so a column to be described is read, and a follow-up time is a number."""
        described = set(map(caseless, self.described))
        ignore = [name for name in schema.ignore if caseless(name) not in described]
        times = [own.time for own in self.outcomes if isinstance(own, Event) and own.time and self.layout == "rows"]
        return schema.model_copy(update={"ignore": ignore, "numeric": list(dict.fromkeys([*schema.numeric, *times]))})


class Experiment(TableMethod):
    """A federation to simulate on this machine."""

    sites: Annotated[list[SiteEntry], Field(min_length=1, max_length=MAX_SITES), AfterValidator(distinct_names)]
    """Each site's `name` and `data`."""
