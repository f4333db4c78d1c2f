"""Long calls, run by Celery workers. A job is in the database; messages only wake workers."""
