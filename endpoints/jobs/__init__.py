"""Long calls that run on Celery workers. A job is all in the database; messages only wake workers."""
