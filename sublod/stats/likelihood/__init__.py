"""Likelihoods of normal values that are known only to lie in an interval."""
