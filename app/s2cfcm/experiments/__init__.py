"""Experiments: one YAML file, any number of trials."""
