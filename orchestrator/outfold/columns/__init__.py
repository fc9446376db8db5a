"""From a table's columns to features: what each one is, and the matrix that models learn from."""
