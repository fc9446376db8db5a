"""Which models get trained: one search, with or without a time limit."""
