"""Searches, jobs and exports."""

TOOLS = ("search_messages", "get_job", "cancel_job")
