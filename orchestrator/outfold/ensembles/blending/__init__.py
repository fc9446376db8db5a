"""From out-of-fold predictions to an Ensemble, and its held-out predictions."""
