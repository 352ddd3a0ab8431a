"""A site's half of the columns layout."""
