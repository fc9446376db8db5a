"""Where steps run: a local process pool, or Celery workers over Redis."""
