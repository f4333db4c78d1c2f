from collections.abc import Container
from typing import Any

from clusters.lag.diagnosis.findings import Cause, Finding
from clusters.results import Output
from tools.arguments import GroupId, Input, require
from tools.context import ToolContext
from tools.declaration import read_tool

# An endpoint with all of these switched off means its callers to see no record.
_RECORD_TOOLS = ("get_message", "sample_messages", "search_messages")


class GroupRequest(Input):
    group: GroupId


class NextCall(Output):
    tool: str
    arguments: dict[str, Any]


class ShownFinding(Output):
    severity: str
    cause: Cause
    title: str
    detail: str
    evidence: dict[str, Any]
    next: NextCall | None


class Diagnosis(Output):
    group: str
    severity: str
    summary: str
    findings: list[ShownFinding]
    notes: list[str] = []
    stale: bool = False
    partial: bool = False


@read_tool
def diagnose(context: ToolContext, request: GroupRequest) -> Diagnosis:
    """Why is this consumer group behind? Names the cause: a stuck partition (poison message), an
    open transaction, no consumers, consumers too slow, a hot partition, rebalancing, retention
    risk, lost data or replication. Findings come worst first, each with its evidence and `next`,
    the call to make next. Changes nothing.
    """
    here = context.here
    report = here.cluster.lag.diagnose(require("group", request.group))
    worst = report.findings[0]
    return Diagnosis(
        group=request.group,
        severity=worst.severity.name,
        summary=f"Group {request.group}: {worst.severity.name}. {worst.title}.",
        findings=[_shown(finding, here.tools) for finding in report.findings],
        notes=report.notes,
        stale=report.group.stale,
        partial=bool(report.group.errors) or report.group.hidden_topics,
    )


def _shown(finding: Finding, offered: Container[str]) -> ShownFinding:
    call = next((call for call in finding.next_calls if call.tool in offered), None)
    shows_records = any(tool in offered for tool in _RECORD_TOOLS)
    return ShownFinding(
        severity=finding.severity.name,
        cause=finding.cause,
        title=finding.title,
        detail=finding.detail,
        evidence=finding.evidence if shows_records else finding.evidence_without_content,
        next=NextCall(tool=call.tool, arguments=call.arguments) if call else None,
    )
