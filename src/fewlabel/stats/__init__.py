"""Intervals, verdicts and forecasts, computed from a study's records."""
