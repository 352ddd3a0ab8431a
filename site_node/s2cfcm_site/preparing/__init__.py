"""Prepares a table for fitting and prediction: describes, encodes, weights, samples and imputes it."""
