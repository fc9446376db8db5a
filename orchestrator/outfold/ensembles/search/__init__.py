"""Training under a time limit: one search, which can stop at any time and go on later."""
