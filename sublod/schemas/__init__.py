"""The HTTP contract: every request and result, defined once."""
