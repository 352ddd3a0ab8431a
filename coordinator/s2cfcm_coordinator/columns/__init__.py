"""The coordinator's half of the columns layout."""
