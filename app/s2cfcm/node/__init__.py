"""The work of `s2cfcm node`: the operator's client of a site's tools, the coordinator's query, and their output."""
