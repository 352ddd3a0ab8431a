"""A site's half of each round strategy."""
