"""A cluster as one call may use it. Tools reach Kafka and the registry through nothing else."""
