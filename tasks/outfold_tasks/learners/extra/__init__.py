"""Boosted trees with random thresholds."""
