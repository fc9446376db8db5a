"""The Ensemble: it predicts, explains, and is saved and exported."""
