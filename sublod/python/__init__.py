"""sublod from Python: jobs in this process, a scikit-learn transformer, and an HTTP client."""
