"""A/B tests: reading one, comparing its arms, and what to do next."""
