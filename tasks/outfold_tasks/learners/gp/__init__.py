"""Local Gaussian processes: one for each neighbourhood of the table."""
