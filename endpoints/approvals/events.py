"""The audit records of a request's steps. They share `details["approval"]` with its write."""

from typing import Any

from audit.models import AuditRecord, Kind, Outcome
from audit.rate_limit import record_refusal
from audit.recorder import Subjects, record_event
from audit.targets import Target, summarize
from endpoints.models import Approval


def record_step(
    approval: Approval, event: str, actor: dict[str, Any], outcome: Outcome = Outcome.OK
) -> None:
    """`actor` has the audit fields of whoever took the step."""
    subjects, fields = _about(approval, reason=approval.reason)
    record_event(
        Kind.APPROVAL,
        event,
        subjects,
        outcome=outcome,
        approver=approval.approver,
        **fields | actor,
    )


def record_refused_decision(
    approval: Approval, decision: str, error: str, approver_fields: dict[str, Any]
) -> None:
    subjects, fields = _about(approval, decision=decision[:20])
    record = AuditRecord(
        kind=Kind.APPROVAL,
        action="decision refused",
        outcome=Outcome.DENIED,
        error=error,
        **fields | approver_fields,
    )
    record_refusal(record, record.user, subjects)


def _about(approval: Approval, **details: str) -> tuple[Subjects, dict[str, Any]]:
    targets = [Target(**item["target"]) for item in approval.items]
    subjects = [subject for target in targets for subject in target.subjects()]
    return [*subjects, ("user", approval.requester)], {
        "endpoint": approval.endpoint_name,
        "cluster": approval.cluster_name,
        "targets": summarize(targets),
        "details": {
            "approval": str(approval.pk),
            "tool": approval.tool,
            "requester": approval.requester,
            "summaries": [item["summary"] for item in approval.items if "summary" in item],
            **details,
        },
    }
