"""The auditors' pages. None of them can change a record."""

from datetime import timedelta
from http import HTTPStatus
from itertools import groupby
from operator import attrgetter
from typing import Any

from django.core.paginator import Paginator
from django.db.models import Count, Max, Min, Q
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.utils.http import content_disposition_header, urlencode

from audit import exports
from audit.chart import activity_chart
from audit.filters import URL_TIME, FilterForm
from audit.models import INDEXED, AuditRecord, Kind, Outcome
from audit.recorder import record_event
from audit.view_helpers import read_only_page, request_audit_fields

PERMISSION = "audit.view_auditrecord"
PAGE_SIZE = 50
SESSION_PAGE_SIZE = 200


@read_only_page(PERMISSION)
def record_list(request: HttpRequest) -> HttpResponse:
    form = FilterForm(request.GET)
    query = form.in_use()
    context: dict[str, Any] = {"title": "Audit log", "form": form, "query": query}
    context["ranges"] = _quick_ranges(query)
    if not form.is_valid():
        return render(request, "audit/list.html", context, status=HTTPStatus.BAD_REQUEST)
    if "" in request.GET.dict().values():
        # A submitted form names every filter. The URL that people share should not.
        return redirect(f"{request.path}?{urlencode(query)}".rstrip("?"))
    records = form.search().page(PAGE_SIZE + 1, form.cleaned_data["before"])
    context |= {"records": records[:PAGE_SIZE], "has_older": len(records) > PAGE_SIZE}
    return render(request, "audit/list.html", context)


@read_only_page(PERMISSION)
def chart(request: HttpRequest) -> HttpResponse:
    form = FilterForm(request.GET)
    if not form.is_valid():
        return _refusal(form)
    context = {"activity": activity_chart(form.search(), PAGE_SIZE), "query": form.in_use()}
    return render(request, "audit/chart.html", context)


@read_only_page(PERMISSION)
def export(request: HttpRequest, extension: str) -> HttpResponseBase:
    form = FilterForm(request.GET)
    if not form.is_valid():
        return _refusal(form)
    content_type, chunks = exports.FORMATS[extension]
    name = f"audit-{timezone.now():%Y%m%d-%H%M%S}.{extension}"
    details = {"file": name, "filters": form.in_use()}
    record_event(
        Kind.DOWNLOAD,
        "audit export",
        targets=name,
        details=details,
        **request_audit_fields(request),
    )
    return StreamingHttpResponse(
        exports.streamed(chunks(form.search())),
        content_type=content_type,
        headers={"Content-Disposition": content_disposition_header(True, name) or ""},
    )


@read_only_page(PERMISSION)
def record_detail(request: HttpRequest, pk: int) -> HttpResponse:
    record = get_object_or_404(AuditRecord, pk=pk)
    subjects = groupby(record.subjects.order_by("kind", "name"), attrgetter("kind"))
    details = dict(record.details)
    context = {
        "title": record.action or "Request",
        "record": record,
        "subjects": [(kind, [subject.name for subject in named]) for kind, named in subjects],
        "changes": details.pop("changes", None),
        "items": details.pop("items", None),
        "summaries": details.pop("summaries", None),
        "steps": _approval_steps(details["approval"]) if "approval" in details else None,
        "details": {name: value for name, value in details.items() if value != ""},
    }
    return render(request, "audit/record.html", context)


@read_only_page(PERMISSION)
def session(request: HttpRequest, session_id: str) -> HttpResponse:
    records = AuditRecord.objects.filter(INDEXED["session"], session=session_id)
    page = Paginator(records.order_by("time", "id"), SESSION_PAGE_SIZE).get_page(
        request.GET.get("page")
    )
    if not page:
        raise Http404
    # A write that is approved has two records: the call that asked, and the write itself.
    asked = Q(outcome=Outcome.PENDING_APPROVAL)
    totals = records.aggregate(
        began=Min("time"),
        ended=Max("time"),
        confirmed=Count("id", filter=Q(confirm=True) & ~asked),
        asked=Count("id", filter=Q(confirm=True) & asked),
    )
    context = {"title": f"Session {session_id}", "page": page, "first": page[0], **totals}
    return render(request, "audit/session.html", context)


def _approval_steps(approval: str) -> list[AuditRecord]:
    """Its request, decision and write, each found in an index that leaves out routine calls."""
    places = [
        INDEXED["outcome"] & Q(outcome=Outcome.PENDING_APPROVAL),
        INDEXED["kind"] & Q(kind=Kind.APPROVAL),
        INDEXED["approver"],
    ]
    records = AuditRecord.objects.filter(details__approval=approval).order_by()
    steps = {record for place in places for record in records.filter(place)}
    return sorted(steps, key=attrgetter("time", "id"))


def _quick_ranges(query: dict[str, str]) -> list[dict[str, Any]]:
    """Links with fixed times, so that a shared one means the same tomorrow."""
    now, day = timezone.now(), timedelta(days=1)
    today = now.replace(hour=0, minute=0)
    ranges = {
        "Last hour": {"since": now - timedelta(hours=1)},
        "Today": {"since": today},
        "Yesterday": {"since": today - day, "until": today},
        "Last 7 days": {"since": today - 7 * day},
        "Any time": {},
    }
    others = {name: value for name, value in query.items() if name not in ("since", "until")}
    links = []
    for label, times in ranges.items():
        wanted = others | {name: time.strftime(URL_TIME) for name, time in times.items()}
        links.append({"label": label, "query": urlencode(wanted), "current": wanted == query})
    return links


def _refusal(form: FilterForm) -> HttpResponse:
    return HttpResponse(form.errors.as_text(), "text/plain; charset=utf-8", HTTPStatus.BAD_REQUEST)
