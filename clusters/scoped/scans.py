import hashlib
import threading
import time
from collections.abc import Callable
from typing import Any

import msgspec

from clusters.scan import tasks
from clusters.scan.export_buffer import ExportBuffer
from clusters.scan.plan import Bounds, ScanPlan, make_plan
from clusters.scan.planner import ScanOutcome
from clusters.scan.process_group import ProcessTask, run_task
from clusters.scan.query import ScanQuery, ScanSource
from clusters.scan.result import ScanResult
from clusters.scan.scanner import Scanner, ScanOptions
from clusters.scan.window import ScanWindow
from clusters.scoped.topic_access import TopicApi
from clusters.scripting import Evaluation, Scripts

COMPILE_SECONDS = 30


class ScopedScans(TopicApi):
    def plan(self, bounds: Bounds, resume: Callable[[str], ScanWindow] | None = None) -> ScanPlan:
        """`resume` gets the topic's id, and gives what a cursor has left to read."""
        self._check_topic(bounds.topic)
        return make_plan(self._connection, bounds, resume)

    def run(
        self,
        query: ScanQuery,
        window: ScanWindow,
        options: ScanOptions,
        export_buffer: ExportBuffer | None = None,
        earlier: ScanResult | None = None,
    ) -> ScanOutcome:
        self._check_topic(query.topic)
        source = ScanSource(self._connection, self._decoding, self._masking)
        return Scanner(source, query, options, export_buffer).run(window, earlier)

    def is_masked(self, topic: str) -> bool:
        return bool(self._masking.for_topic(self._scope.check("topic", topic)))

    def mask_digest(self, topic: str) -> str:
        """Stored with a job or an export, whose content a later mask may hide."""
        mask = self._masking.for_topic(self._scope.check("topic", topic))
        return hashlib.sha256(msgspec.json.encode(mask, order="sorted")).hexdigest()

    def check_scripts(self, scripts: Scripts, cancelled: threading.Event, user: str) -> None:
        """Raises if a script does not compile."""
        deadline = time.monotonic() + COMPILE_SECONDS
        run_task(ProcessTask(tasks.check, (scripts,), deadline), cancelled, user)

    def filter_rows(
        self,
        script: str,
        rows: list[dict[str, Any]],
        timeout_seconds: float,
        cancelled: threading.Event,
        user: str,
    ) -> Evaluation:
        """The keys of the rows are the script's variables."""
        deadline = time.monotonic() + timeout_seconds
        task = ProcessTask(tasks.filter_rows, (script, rows, deadline), deadline)
        return run_task(task, cancelled, user) or Evaluation()
