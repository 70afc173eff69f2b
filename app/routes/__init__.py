"""A file of routes for each resource."""
