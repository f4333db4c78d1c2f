"""Approvers see what was asked for and decide. A requester can follow their own request."""

import json
from itertools import chain
from typing import Any, cast
from uuid import UUID

from django import forms
from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.cache import never_cache

from audit.targets import Target
from audit.visitors import page_for, visitor_fields
from clusters.secrets import UnreadableSecret
from endpoints.approvals import decisions
from endpoints.approvals.requests import record_refused_decision
from endpoints.models import Approval

PERMISSION = "endpoints.decide_approval"
PAGE_SIZE = 25
PENDING = Approval.State.PENDING


class DecisionForm(forms.Form):
    reason = forms.CharField(
        required=False,
        max_length=2000,
        widget=forms.Textarea({"rows": 2}),
        help_text="Needed to reject. The requester's agent reads it, and the audit log keeps it.",
    )


@page_for(PERMISSION)
def approval_list(request: HttpRequest) -> HttpResponse:
    decisions.expire_overdue()
    approvals = Approval.objects.defer("payload", "result")
    decided = approvals.exclude(state=PENDING).order_by("-decided_at")
    context = {
        "title": "Approvals",
        "waiting": approvals.filter(state=PENDING).order_by("expires_at"),
        "page": Paginator(decided, PAGE_SIZE).get_page(request.GET.get("page")),
    }
    return render(request, "approvals/list.html", context)


@never_cache
@login_required
def approval_detail(request: HttpRequest, pk: UUID) -> HttpResponse:
    user = cast(User, request.user)
    if not (user.has_perm(PERMISSION) or Approval.objects.filter(pk=pk, caller__user_id=user.pk)):
        if request.method == "POST" and (approval := Approval.objects.filter(pk=pk).first()):
            _record_refusal(request, approval, _obstacle(approval, user))
        raise PermissionDenied
    decisions.expire_overdue()
    approval = get_object_or_404(Approval, pk=pk)
    form = DecisionForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            _decide(approval, user, request.POST.get("decision"), form.cleaned_data["reason"])
            return redirect("approvals:detail", pk)
        except decisions.CannotDecide as refusal:
            form.add_error(None, str(refusal))
    if form.errors:
        _record_refusal(request, approval, " ".join(map(str, chain(*form.errors.values()))))
    try:
        asked, unreadable = approval.request(), ""
    except UnreadableSecret as error:
        asked, unreadable = None, str(error)
    asks = "asks" if approval.state == PENDING else "asked"
    context = {
        "title": f"{approval.requester} {asks} to run {approval.tool}",
        "approval": approval,
        "items": _items(approval, asked["preview"] if asked else approval.result),
        "arguments": asked and _exact(asked["arguments"]),
        "preview": asked and _exact(asked["preview"]["results"]),
        "result": approval.result and _exact(approval.result["results"]),
        "unreadable": unreadable,
        "form": form,
        "obstacle": _obstacle(approval, user),
    }
    return render(request, "approvals/detail.html", context)


def _decide(approval: Approval, user: User, decision: str | None, reason: str) -> None:
    if decision == "approve":
        decisions.approve(approval, user, reason)
    elif decision == "reject":
        decisions.reject(approval, user, reason)
    else:
        raise decisions.CannotDecide("Choose Approve or Reject.")


def _record_refusal(request: HttpRequest, approval: Approval, error: str) -> None:
    decision = request.POST.get("decision", "")
    record_refused_decision(approval, decision, error, visitor_fields(request))


def _obstacle(approval: Approval, user: User) -> str:
    try:
        decisions.check_may_decide(approval, user)
    except decisions.CannotDecide as refusal:
        return str(refusal)
    return ""


def _items(approval: Approval, envelope: dict[str, Any] | None) -> list[dict[str, Any]]:
    """Each item as it was previewed, with its warnings or, once applied, its error."""
    entries = envelope["results"] if envelope else [{}] * len(approval.items)
    return [
        item
        | {
            "target": str(Target(**item["target"])),
            "stakes": {name: amount for name, amount in item.get("stakes", {}).items() if amount},
            "warnings": [
                warning
                for warning in entry.get("result", {}).get("warnings", [])
                if warning not in item.get("summary", "")
            ],
            "error": entry.get("error"),
        }
        for item, entry in zip(approval.items, entries, strict=True)
    ]


def _exact(value: Any) -> str:
    """Invisible characters are spelt out: they could make a request read as another."""
    text = json.dumps(value, indent=2, ensure_ascii=False)
    hidden = {letter for letter in set(text) - {"\n"} if not letter.isprintable()}
    return text.translate({ord(letter): json.dumps(letter)[1:-1] for letter in hidden})


app_name = "approvals"
urlpatterns = [
    path("", approval_list, name="list"),
    path("<uuid:pk>/", approval_detail, name="detail"),
]
