"""Local Gaussian processes: a smooth surface through each neighbourhood of the table."""
