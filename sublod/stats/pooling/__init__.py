"""Rules that combine the analyses of several imputations."""
