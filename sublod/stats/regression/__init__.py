"""Complete-data regressions, each fitted to all imputations in one batch."""
