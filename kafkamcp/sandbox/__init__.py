"""A throwaway Apache Kafka on loopback ports, for the demo, the tests and the benchmarks."""

from kafkamcp.sandbox.cluster import Sandbox
from kafkamcp.sandbox.distribution import SandboxError, tool_command
from kafkamcp.sandbox.registry import Registry

__all__ = ["Registry", "Sandbox", "SandboxError", "tool_command"]
