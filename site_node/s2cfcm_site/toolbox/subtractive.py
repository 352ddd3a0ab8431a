"""Chiu's subtractive mountain method on a site's own rows."""

from s2cfcm_common.clustering.subtractive import subtractive_peaks

__all__ = ["subtractive_peaks"]
