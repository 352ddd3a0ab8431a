"""The coordinator's half of the rows layout."""
