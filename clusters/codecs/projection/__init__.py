"""Decodes a batch of records at a time, and only the fields that will be read.

The result must equal `TopicDecoder`'s, so any record for which it might not falls back to that.
"""
