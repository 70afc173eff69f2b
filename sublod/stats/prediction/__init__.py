"""Predicting a response from censored covariates, with errors from held-out rows."""
