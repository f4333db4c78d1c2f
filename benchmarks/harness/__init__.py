"""What every suite shares: Kafka, a running server, an MCP client, timing and tables."""

from benchmarks.harness.bench import Bench
from benchmarks.harness.measuring import Measured
from benchmarks.harness.tables import Table, duration, ratio

__all__ = ["Bench", "Measured", "Table", "duration", "ratio"]
