"""Federated semi-supervised fuzzy clustering."""
