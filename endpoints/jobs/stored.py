"""A job's search and findings, to and from its row."""

from dataclasses import replace

import msgspec

from clusters.scan.cursor import History
from clusters.scan.findings import Findings
from endpoints.jobs.models import Job
from tools.scans.arguments import SearchArguments
from tools.scans.search import Plan, Search


def store_search(job: Job, search: Search) -> None:
    job.arguments = search.arguments.model_dump_json(exclude_unset=True).encode()
    job.plan = msgspec.json.encode(search.plan)


def search_of(job: Job) -> Search:
    arguments = SearchArguments.model_validate_json(bytes(job.arguments))
    plan = msgspec.json.decode(job.plan, type=Plan)
    # Older rows do not say when their search began.
    if not plan.history.started:
        plan = replace(plan, history=History(int(job.created_at.timestamp() * 1000)))
    return Search(arguments, plan)


def store_findings(job: Job, found: Findings) -> None:
    job.findings = msgspec.json.encode(found)
    job.scanned_messages, job.match_count = found.scanned_count, found.match_count


def findings_of(job: Job) -> Findings:
    return msgspec.json.decode(job.findings, type=Findings)
