"""Segmenting images: pixels are objects, and bands are features."""
