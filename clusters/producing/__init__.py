"""Preparing a record for a topic: encoding it, choosing its partition and checking limits."""
