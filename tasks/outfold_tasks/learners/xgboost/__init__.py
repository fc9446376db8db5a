"""XGBoost, whose trees are saved as plain arrays."""
