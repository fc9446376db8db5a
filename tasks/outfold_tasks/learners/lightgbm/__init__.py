"""LightGBM: optional, and used only where a job names it."""
