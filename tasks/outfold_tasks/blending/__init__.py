"""Weights that minimise the MAE of a blend."""
