"""Tests of deployments, and the parts from which they and the benchmarks build federations."""
