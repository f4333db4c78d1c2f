"""Shortcuts that decode a batch at a time, and only the fields that will be read.

None may change an answer. Whatever one is not sure of is left to the plain path in `decoder`.
"""
