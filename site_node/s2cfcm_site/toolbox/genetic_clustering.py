"""The genetic search for a clustering of a site's own rows."""

from s2cfcm_common.clustering.genetic_clustering import SearchResult, SearchSettings, search

__all__ = ["SearchResult", "SearchSettings", "search"]
