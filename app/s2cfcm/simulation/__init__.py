"""Federations on one machine: in one process, or one process a site."""
