"""Training one model on one fold, and the settings worth training."""
