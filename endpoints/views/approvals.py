"""Approvers see what was asked for and decide. A requester can follow their own request."""

import json
from itertools import chain
from typing import Any, cast
from uuid import UUID

from django import forms
from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.core import signing
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.cache import never_cache

from audit.targets import Target
from audit.view_helpers import read_only_page, request_audit_fields
from clusters.secrets import UnreadableSecret
from endpoints.approvals import decisions
from endpoints.approvals.events import record_refused_decision
from endpoints.approvals.review import Review, review
from endpoints.approvals.shown import ShownItem, in_words, loss_limits
from endpoints.approvals.states import SCOPE_CHANGED, expire_overdue, scope_changed
from endpoints.models import Approval
from tools.topics.readers import HIDDEN_GROUPS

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


@read_only_page(PERMISSION)
def approval_list(request: HttpRequest) -> HttpResponse:
    expire_overdue()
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
    expire_overdue()
    approval = get_object_or_404(Approval, pk=pk)
    form = DecisionForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            _decide(request, approval, form.cleaned_data["reason"])
            return redirect("approvals:detail", pk)
        except decisions.CannotDecide as refusal:
            form.add_error(None, str(refusal))
    if form.errors:
        _record_refusal(request, approval, " ".join(map(str, chain(*form.errors.values()))))
    try:
        asked, unreadable = approval.request(), ""
    except UnreadableSecret as error:
        asked, unreadable = None, str(error)
    obstacle = _obstacle(approval, user)
    is_approver = user.has_perm(PERMISSION)
    if not is_approver and scope_changed(approval):
        approval.items, approval.result, approval.error, asked = [], None, "", None
        unreadable = SCOPE_CHANGED
    now = review(approval, asked["arguments"]) if asked and not obstacle else Review(approval.items)
    asks = "asks" if approval.state == PENDING else "asked"
    context = {
        "title": f"{approval.requester} {asks} to run {approval.tool}",
        "approval": approval,
        "review": now,
        "items": _items(now.items, approval.result, is_approver=is_approver),
        "shown": _signer(approval).sign_object(now.items, compress=True),
        "others": _other_requests(approval) if asked and not obstacle else [],
        "arguments": asked and _exact(asked["arguments"]),
        "preview": asked and _exact(asked["preview"]["results"]),
        "result": approval.result and _exact(approval.result["results"]),
        "unreadable": unreadable,
        "form": form,
        "obstacle": obstacle,
    }
    return render(request, "approvals/detail.html", context)


def _decide(request: HttpRequest, approval: Approval, reason: str) -> None:
    actions = {"approve": decisions.approve, "reject": decisions.reject}
    action = actions.get(request.POST.get("decision", ""))
    if action is None:
        raise decisions.CannotDecide("Choose Approve or Reject.")
    try:
        signed = request.POST.get("shown")
        items = _signer(approval).unsign_object(signed) if signed else approval.items
    except signing.BadSignature:
        raise decisions.CannotDecide("The page was out of date. Read it again.") from None
    page = decisions.DecisionPage(items, request_audit_fields(request))
    action(approval, cast(User, request.user), reason, page)


def _signer(approval: Approval) -> signing.Signer:
    """The form carries what its page showed, since each tab may show another moment."""
    return signing.Signer(salt=f"kafkamcp.approval.{approval.pk}")


def _other_requests(approval: Approval) -> list[Approval]:
    """Those that wait to change the same topic or group."""

    def subjects(one: Approval) -> set[tuple[str, str]]:
        named = (Target(**item["target"]).subjects() for item in one.items)
        return {subject for subject in chain(*named) if subject[0] != "cluster"}

    ours = subjects(approval)
    waiting = Approval.objects.waiting().filter(cluster_name=approval.cluster_name)
    others = waiting.exclude(pk=approval.pk).defer("payload")
    return [other for other in others if ours & subjects(other)]


def _record_refusal(request: HttpRequest, approval: Approval, error: str) -> None:
    decision = request.POST.get("decision", "")
    record_refused_decision(approval, decision, error, request_audit_fields(request))


def _obstacle(approval: Approval, user: User) -> str:
    try:
        decisions.check_may_decide(approval, user)
    except decisions.CannotDecide as refusal:
        return str(refusal)
    return ""


def _items(
    items: list[ShownItem], result: dict[str, Any] | None, *, is_approver: bool
) -> list[dict[str, Any]]:
    """Each item as the approver sees or saw it and, once applied, its error."""
    entries = result["results"] if result else [{}] * len(items)
    return [
        item
        | _warnings_apart(item)
        | {
            "target": str(Target(**item["target"])),
            "limits": _limits(item, is_approver=is_approver),
            "error": entry.get("error"),
            "note": entry.get("result", {}).get("note"),
        }
        for item, entry in zip(items, entries, strict=True)
    ]


def _limits(item: ShownItem, *, is_approver: bool) -> dict[str, str]:
    limits = in_words(loss_limits(item))
    if HIDDEN_GROUPS in limits and not is_approver:
        limits[HIDDEN_GROUPS] = "only approvers see how many"
    return limits


def _warnings_apart(item: ShownItem) -> dict[str, Any]:
    """A summary includes its warnings, for lists and the audit log. Here they stand out."""
    summary = item.get("summary", "")
    warnings = [text for text in item.get("warnings", ()) if not summary.startswith(text)]
    for text in warnings:
        summary = summary.replace(f" {text}", "")
    return {"summary": summary, "warnings": warnings}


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
