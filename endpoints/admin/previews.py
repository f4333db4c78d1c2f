"""The parts of an endpoint's page that show what its scope and masks do, saved or not."""

from typing import Any

from django import forms
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.template.loader import render_to_string
from django.views.decorators.http import require_POST

from audit.models import Kind
from audit.recorder import record_event
from audit.view_helpers import request_audit_fields
from clusters.errors import ClusterError
from clusters.mask_preview import MaskPreview
from clusters.models import Cluster
from clusters.scoped.rules import ScopeRules
from endpoints.admin.scope_field import ScopeForm
from endpoints.models import Endpoint, MaskingRule
from endpoints.preview import PolicyPreview

# Whoever may change the masks can already see any record through them.
SEES_RECORDS = "endpoints.change_endpoint"

MaskForms = forms.formset_factory(
    forms.modelform_factory(MaskingRule, exclude=["endpoint"]), can_delete=True
)


class DraftForm(ScopeForm):
    cluster = forms.ModelChoiceField(
        Cluster.objects.all(), error_messages={"required": "Choose a cluster first."}
    )


@require_POST
def scope_preview(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    """Of the saved endpoint `pk`, or else of the form that is posted."""
    permissions = ["change", "add", *(["view"] if pk else [])]
    if not any(request.user.has_perm(f"endpoints.{one}_endpoint") for one in permissions):
        raise PermissionDenied
    try:
        preview = PolicyPreview.of(_saved(pk)) if pk else _draft(request.POST, masks=False)
        context = {"kinds": preview.matches()} if preview.rules else {}
    except (ValidationError, ClusterError) as error:
        return HttpResponse(_failure(error))
    return HttpResponse(render_to_string("admin/endpoints/endpoint/scope_preview.html", context))


@require_POST
def mask_preview(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    if not request.user.has_perm(SEES_RECORDS):
        raise PermissionDenied
    if pk:
        return HttpResponse(saved_mask_effects(request, _saved(pk)))
    try:
        preview = _draft(request.POST, masks=True)
    except ValidationError as error:
        return HttpResponse(_failure(error))
    name = request.POST.get("name", "").replace("\0", "").strip()[:100]
    return HttpResponse(_mask_effects(request, preview, name))


def saved_mask_effects(request: HttpRequest, endpoint: Endpoint) -> str:
    return _mask_effects(request, PolicyPreview.of(endpoint), endpoint.name)


def _mask_effects(request: HttpRequest, preview: PolicyPreview, endpoint: str) -> str:
    try:
        effects = preview.mask_effects() if preview.masks else []
    except ClusterError as error:
        return _failure(error)
    _record(request, preview.cluster.name, endpoint, effects)
    # In a template, `headers.items` would give the header called items.
    rows = [(one, list(one.message.headers.items()) if one.message else []) for one in effects]
    return render_to_string("admin/endpoints/endpoint/mask_preview.html", {"effects": rows})


def _record(request: HttpRequest, cluster: str, endpoint: str, effects: list[MaskPreview]) -> None:
    """Before the records are shown. The rules are kept too, since they may never be saved."""
    shown = [
        (one.topic, one.message.partition, one.message.offset) for one in effects if one.message
    ]
    if not shown:
        return
    record_event(
        Kind.DOWNLOAD,
        "masks previewed",
        {("cluster", cluster), ("endpoint", endpoint), *(("topic", at[0]) for at in shown)},
        endpoint=endpoint,
        cluster=cluster,
        targets=", ".join("{}[{}]@{}".format(*at) for at in dict.fromkeys(shown)),
        details={"masking": [vars(one.rule) for one in effects]},
        **request_audit_fields(request),
    )


def _saved(pk: int) -> Endpoint:
    return get_object_or_404(Endpoint, pk=pk)


def _draft(data: Any, *, masks: bool) -> PolicyPreview:
    form = DraftForm(data)
    if not form.is_valid():
        raise ValidationError([*form.errors.as_data().values()])
    scope = form.cleaned_data["patterns"]
    rules = [rule.rule() for rule in _draft_masks(data)] if masks else []
    return PolicyPreview(form.cleaned_data["cluster"], scope and ScopeRules(scope), rules)


def _draft_masks(data: Any) -> list[MaskingRule]:
    formset = MaskForms(data, prefix="masking_rules")
    if errors := formset.non_form_errors():
        raise ValidationError(errors.as_data())
    rules = []
    for number, form in enumerate(formset, 1):
        if form.has_changed() and not form["DELETE"].value():
            for name, messages in form.errors.items():
                field = f", {form[name].label}" if name in form.fields else ""
                raise ValidationError(f"Masking rule {number}{field}: {messages[0]}")
            rules.append(form.instance)
    return rules


def _failure(error: ValidationError | ClusterError) -> str:
    context = (
        {"invalid": error.messages} if isinstance(error, ValidationError) else {"error": error}
    )
    return render_to_string("admin/endpoints/endpoint/no_preview.html", context)
