"""The `train` and `predict` steps."""
