"""Bandit replications and their regret statistics."""
