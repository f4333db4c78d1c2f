"""Builds the audit record of one call."""

import time
from collections.abc import Hashable, Iterable, Mapping
from itertools import islice
from typing import Any

from audit import recorder
from audit.models import AuditRecord, Outcome
from audit.rate_limit import record_refusal
from audit.targets import Target, summarize, targets_of
from clusters.errors import Failure, OutcomeUnknown, OutOfScope, PolicyError
from clusters.results import Output
from clusters.scoped.cluster import ScopedCluster
from endpoints.catalogue import all_tools
from endpoints.context import CallContext
from tools.arguments import Input, audited_arguments, parse_json_text
from tools.batch import Envelope
from tools.context import Access, Caller
from tools.writes import WriteEnvelope, WriteResult

MOST_TARGETS, MOST_SUBJECTS = 100, 1000
_DENIALS = (PolicyError, OutOfScope)


class CallAudit:
    def __init__(self, caller: Caller, tool: str, arguments: Any) -> None:
        self._began = time.perf_counter()
        self._targets: list[Target] = []
        self._cluster: ScopedCluster | None = None
        self._related: set[tuple[str, str]] = set()
        writes = tool in all_tools() and all_tools()[tool].writes
        self.record = AuditRecord(action=tool, writes=writes, **caller.audit_fields())
        self.note_arguments(tool, arguments)

    def note_arguments(self, tool: str, arguments: Any) -> None:
        model = all_tools()[tool].item if tool in all_tools() else Input
        batch = isinstance(arguments, Mapping) and "items" in arguments
        items = parse_json_text(arguments["items"]) if batch else [arguments]
        if not isinstance(items, list) or not all(isinstance(item, Mapping) for item in items):
            self.record.details["arguments_parsed"] = False
            return
        audited = (audited_arguments(model, item) for item in items)
        self._targets += islice(targets_of(audited), MOST_TARGETS - len(self._targets))
        self.record.targets = summarize(self._targets)
        self.record.item_count = len(items) if batch else None
        if self.record.writes:
            self.record.confirm = parse_json_text(arguments.get("confirm")) is True

    def note_policy(self, access: Access) -> None:
        self.record.endpoint, self.record.cluster = access.endpoint, access.cluster.name
        self.record.read_only = access.read_only
        self._cluster = access.cluster

    def note_use(self, context: CallContext) -> None:
        self.note_subjects(islice(context.names_used(), MOST_SUBJECTS))
        via: dict[str, str] = {}
        for cluster, endpoint in sorted({(it.cluster.name, it.endpoint) for it in context.reached}):
            via[cluster] = f"{via[cluster]}, {endpoint}" if cluster in via else endpoint
            self.note_subjects([("cluster", cluster), ("endpoint", endpoint)])
        if via:
            self.record.details["via_endpoints"] = via

    def note_subjects(self, subjects: Iterable[tuple[str, str]]) -> None:
        self._related.update(subjects)

    def store_intent(self) -> None:
        self._note_principal()
        recorder.record_intent(self.record, self._subjects())

    def end_with_result(self, result: Output) -> None:
        if not isinstance(result, Envelope):
            self.record.details |= result.audit_facts()
            self.note_subjects(subjects := result.audit_subjects())
            self.record.targets = " ".join(
                filter(None, [*(name for _, name in subjects), self.record.targets])
            )
            self.end(Outcome.OK)
            return
        failures = [outcome for outcome in result.outcomes if isinstance(outcome, Failure)]
        outcome = _batch_outcome(failures, len(result.outcomes))
        if isinstance(result, WriteEnvelope):
            self.record.details |= self._write_details(result)
            if result.approval:
                outcome = Outcome.PENDING_APPROVAL
        self.end(outcome, failures[0].recorded if failures else "")

    def end_with_failure(self, failure: Failure) -> None:
        denied = isinstance(failure, _DENIALS)
        self.end(Outcome.DENIED if denied else Outcome.TOOL_ERROR, failure.recorded)

    def end(self, outcome: Outcome, error: str = "") -> None:
        self.record.outcome, self.record.error = outcome, error
        self.record.duration_ms = round((time.perf_counter() - self._began) * 1000, 1)
        self._note_principal()
        recorder.record_outcome(self.record, self._subjects())

    def record_rejection(self, outcome: Outcome, error: str, source: Hashable) -> None:
        """For a request that was not admitted, of which anyone can send a flood."""
        self.record.outcome, self.record.error = outcome, error
        self._note_principal()
        record_refusal(self.record, source, self._subjects())

    def _note_principal(self) -> None:
        """Read late, because some principals are known only after the first login."""
        if self._cluster:
            self.record.principal = self._cluster.brokers.principal

    def _subjects(self) -> list[tuple[str, str]]:
        named = [subject for target in self._targets for subject in target.subjects()]
        return [*named, *self._related]

    def _write_details(self, result: WriteEnvelope[WriteResult]) -> dict[str, Any]:
        items = []
        for index, (target, outcome) in enumerate(
            zip(self._targets, result.outcomes, strict=False)
        ):
            item: dict[str, Any] = {"target": str(target)}
            if isinstance(outcome, Failure):
                item["error"] = outcome.recorded
            elif index in result.applied_items:
                item |= outcome.audit_facts()
                self.note_subjects(outcome.audit_subjects())
            elif self.record.confirm and not result.approval:
                item["unchanged"] = True
            items.append(item)
        approval = {"approval": result.approval.id} if result.approval else {}
        return {"applied": result.applied, "items": items, **approval}


def _batch_outcome(failures: list[Failure], items: int) -> Outcome:
    if not failures:
        return Outcome.OK
    if any(isinstance(failure, OutcomeUnknown) for failure in failures):
        return Outcome.STARTED
    if len(failures) < items:
        return Outcome.PARTIAL
    denied = all(isinstance(failure, _DENIALS) for failure in failures)
    return Outcome.DENIED if denied else Outcome.FAILED
