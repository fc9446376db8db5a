"""What each job does, top to bottom. A flow knows nothing of Celery or processes."""
