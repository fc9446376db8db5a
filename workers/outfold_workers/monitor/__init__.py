"""Flower, with Outfold's jobs and queues in it."""
