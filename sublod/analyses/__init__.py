"""Job kinds: from a request, through units of work, to a result."""
