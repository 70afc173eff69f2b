"""Simulated example data, shipped with the package for `sublod demo`."""
