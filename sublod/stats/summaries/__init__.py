"""Summaries of one censored variable, by three methods that assume less and less."""
