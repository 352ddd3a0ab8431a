"""What a site lets out."""

from pydantic import NonNegativeFloat

from s2cfcm_common.settings.base import Settings


class Policy(Settings):
    """A site's own rules. A coordinator can tighten them but never loosen them."""

    min_support: NonNegativeFloat = 3.0
    """The fewest objects that a centre, a mean or a category must be worth to leave this site."""
