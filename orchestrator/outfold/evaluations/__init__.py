"""`evaluate`: what other policies would have earned on a log. It builds on both other kinds of job."""
