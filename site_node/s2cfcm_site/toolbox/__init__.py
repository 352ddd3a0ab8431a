"""What a site can do with its own data alone. The manual gives each tool's function from here.

The coordinator also uses the clustering tools, for its starts, so their mathematics is in `s2cfcm_common.clustering`.
"""
