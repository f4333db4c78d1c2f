import threading
from typing import Any

from clusters.scan import scripts
from clusters.scoped.base import ScopedApi
from clusters.scripting import Evaluation


class ScopedScans(ScopedApi):
    def filter_rows(
        self,
        script: str,
        rows: list[dict[str, Any]],
        timeout_seconds: float,
        cancelled: threading.Event,
        user: str,
    ) -> Evaluation:
        """The keys of the rows are the script's variables."""
        return scripts.filter_rows(script, rows, timeout_seconds, cancelled, user)
