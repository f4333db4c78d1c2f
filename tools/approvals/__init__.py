"""Writes that wait for a person."""

TOOLS = ("get_approval",)
