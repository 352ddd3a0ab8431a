"""Federations on several machines: kits, the two long-running parties, and checks."""
