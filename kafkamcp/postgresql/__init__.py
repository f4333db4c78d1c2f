"""Django's PostgreSQL backend, adapted to threads that spend most of their time on Kafka."""
