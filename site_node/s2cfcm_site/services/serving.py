"""The services of a deployed site."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from s2cfcm_common.settings.deployment import SiteSettings


@contextmanager
def serving(settings: SiteSettings, out: Path) -> Iterator[None]:
    """Listen for the site's operators while the block runs, if `services` is on. `out` is the results folder."""
    if settings.services is None:
        yield
        return
    from s2cfcm_site.services.listener import listening
    from s2cfcm_site.services.workspace import ToolWorkspace

    features = tuple(settings.features) if settings.features else None
    workspace = ToolWorkspace(
        data=settings.data, table_schema=settings.table_schema, features=features, results=out.absolute()
    )
    with listening(settings.services, workspace):
        yield
