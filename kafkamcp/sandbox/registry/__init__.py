"""A stand-in for Confluent Schema Registry: its REST API for subjects and schemas, in memory.

It checks no compatibility, and validates a schema only when it has to convert one.
"""

from kafkamcp.sandbox.registry.server import Registry

__all__ = ["Registry"]
