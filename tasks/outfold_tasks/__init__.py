"""What is computed: values in, values out. No Celery, Redis, files or printing."""
