"""Coarser scales for a table's features. Applying them is light; `search` finds them."""

from s2cfcm_site.toolbox.scales.choice import FeatureScale, Scales, on_scales

__all__ = ["FeatureScale", "Scales", "on_scales"]
