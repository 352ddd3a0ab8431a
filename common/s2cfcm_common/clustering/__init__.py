"""Classical clustering of points: fuzzy c-means, mountain methods and genetic search."""
