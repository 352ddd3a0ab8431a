"""The work of `s2cfcm node`: reaching a site's tools, and showing what tools find."""
