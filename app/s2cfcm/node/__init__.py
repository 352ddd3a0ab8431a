"""The work of `s2cfcm node`: asking sites from the coordinator, and showing what tools find."""
