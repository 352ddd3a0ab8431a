"""The lattice mountain method on a site's own rows."""

from s2cfcm_common.clustering.lattice import lattice_peaks

__all__ = ["lattice_peaks"]
