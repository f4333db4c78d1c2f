from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth.models import User
from django.db import models
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.urls import URLPattern, path, reverse

from audit.changes import Snapshot, added_or_removed, subjects_of_kind
from audit.recorder import Subjects
from clusters.admin.managed import ManagedByFileAdmin
from clusters.models import Cluster
from endpoints.admin import previews
from endpoints.admin.checklist import Checklist, checklist, save_switches
from endpoints.admin.scope_field import ScopeForm, scope_table
from endpoints.catalogue import ALWAYS_ON, all_tools
from endpoints.models import ClusterLimits, Endpoint, MaskingRule
from endpoints.tool_list import offered_tools
from endpoints.views.client_setup import client_setup

# In the session: the endpoint whose page is next to show the masks that were saved.
SAVED_MASKS = "saved masks"


class EndpointForm(ScopeForm, forms.ModelForm):  # type: ignore[type-arg]
    tools = forms.MultipleChoiceField(
        choices=lambda: [(name, name) for name in all_tools()], required=False, widget=Checklist
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # The box that cannot be unticked is disabled, so browsers never send it.
        self.initial["tools"] = list(
            all_tools().keys() - self.instance.switched_off() - {ALWAYS_ON}
        )
        self.initial.update(scoped=self.instance.scope is not None, patterns=self.instance.scope)
        if "read_only" in self.fields:
            widget: Any = self.fields["tools"].widget
            widget.on_read_only_endpoint = bool(self["read_only"].value())

    def clean(self) -> dict[str, Any]:
        """The cluster's limits hold whatever is saved, so a form that says otherwise is refused."""
        chosen = self.cleaned_data
        if "patterns" in chosen:
            self.instance.scope = chosen["patterns"]
        if cluster := chosen.get("cluster"):
            limits, source = ClusterLimits.of(cluster), cluster.config_file
            if limits.read_only and not chosen.get("read_only"):
                self.add_error("read_only", f"{source} makes the cluster {cluster} read-only.")
            if barred := sorted(set(chosen.get("tools", ())) & set(limits.switched_off)):
                off = ", ".join(barred)
                self.add_error("tools", f"{source} switches {off} off for the cluster {cluster}.")
        return super().clean() or chosen


class MaskingRuleInline(admin.StackedInline):  # type: ignore[type-arg]
    model = MaskingRule
    extra = 0
    formfield_overrides = {models.TextField: {"widget": forms.Textarea({"rows": 3})}}


@admin.register(Endpoint)
class EndpointAdmin(ManagedByFileAdmin):
    form = EndpointForm
    inlines = [MaskingRuleInline]
    list_display = ["name", "cluster", "address", "policy", "tool_count", "managed_by"]
    list_filter = ["cluster", "read_only", "approval"]
    search_fields = ["name", "path", "description"]
    filter_horizontal = ["granted_users", "granted_groups"]
    formfield_overrides = {models.TextField: {"widget": forms.Textarea({"rows": 2})}}
    fieldsets = [
        (None, {"fields": ["name", "cluster", "path", "description"]}),
        ("Policy", {"fields": ["read_only", "approval", "exports", "auth"]}),
        ("Scope", {"fields": ["scoped", "patterns"]}),
        ("Tools", {"fields": ["tools"]}),
        (
            "Who can make their own tokens",
            {"fields": ["granted_users", "granted_groups"], "classes": ["collapse"]},
        ),
    ]

    class Media:
        css = {"all": ["endpoints/checklist.css", "endpoints/previews.css"]}
        js = ["endpoints/checklist.js", "endpoints/previews.js"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Endpoint]:
        endpoints = super().get_queryset(request).select_related("cluster__limits")
        return endpoints.prefetch_related("switches", "masking_rules")

    def get_urls(self) -> list[URLPattern]:
        views = {"scope": previews.scope_preview, "mask": previews.mask_preview}
        own = [
            path(
                f"{saved}{part}-preview/",
                self.admin_site.admin_view(view),
                name=f"endpoints_{part}_preview",
            )
            for part, view in views.items()
            for saved in ("", "<int:pk>/")
        ]
        return [*own, *super().get_urls()]

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        clusters = Cluster.objects.values_list("pk", flat=True)[:2]
        only = {"cluster": clusters[0]} if len(clusters) == 1 else {}
        return only | super().get_changeform_initial_data(request)

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        save_switches(form.instance, form.cleaned_data["tools"])
        saved_rule = any(formset.new_objects or formset.changed_objects for formset in formsets)
        if saved_rule and request.user.has_perm(previews.SEES_RECORDS):
            request.session[SAVED_MASKS] = form.instance.pk

    def response_post_save_add(self, request: HttpRequest, obj: Endpoint) -> Any:
        return self._to_saved_masks(request, obj) or super().response_post_save_add(request, obj)

    def response_post_save_change(self, request: HttpRequest, obj: Endpoint) -> Any:
        return self._to_saved_masks(request, obj) or super().response_post_save_change(request, obj)

    def _to_saved_masks(self, request: HttpRequest, endpoint: Endpoint) -> HttpResponse | None:
        """The next request reads the cluster: in this one it would keep the database locked."""
        if request.session.get(SAVED_MASKS) != endpoint.pk:
            return None
        return redirect("admin:endpoints_endpoint_change", endpoint.pk)

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> HttpResponse:
        # The form's own instance may hold values that were refused.
        if saved := Endpoint.objects.filter(pk=getattr(kwargs.get("obj"), "pk", 0)).first():
            context["setup"] = client_setup(request, saved)
        if request.user.has_perm(previews.SEES_RECORDS):
            # A page that cannot be changed posts no fields.
            fixed = [saved.pk] if saved and not self.has_change_permission(request, saved) else []
            context["mask_preview_url"] = reverse("admin:endpoints_mask_preview", args=fixed)
            if saved and request.method == "GET" and request.session.get(SAVED_MASKS) == saved.pk:
                del request.session[SAVED_MASKS]
                context["saved_masks"] = previews.saved_mask_effects(request, saved)
        return super().render_change_form(request, context, *args, **kwargs)

    def recorded_facts(self, endpoint: Endpoint) -> dict[str, Any]:
        return {"tools switched off": sorted(endpoint.switched_off())}

    def recorded_subjects(self, endpoint: Endpoint, before: Snapshot, after: Snapshot) -> Subjects:
        """The people who gain or lose it."""
        people = Q(username__in=added_or_removed("granted_users", before, after))
        people |= Q(groups__name__in=added_or_removed("granted_groups", before, after))
        if not after:
            people |= Q(access_tokens__endpoints=endpoint)
        return subjects_of_kind(
            "user", User.objects.filter(people).values_list("username", flat=True)
        )

    def tools(self, endpoint: Endpoint) -> str:
        """Stands in for the form's field when the endpoint cannot be changed."""
        return checklist(endpoint.switched_off(), read_only=endpoint.only_reads)

    @admin.display(description="Limit to a scope", boolean=True)
    def scoped(self, endpoint: Endpoint) -> bool:
        return endpoint.scope is not None

    def patterns(self, endpoint: Endpoint) -> str:
        return scope_table(endpoint)

    @admin.display(description="path", ordering="path")
    def address(self, endpoint: Endpoint) -> str:
        return endpoint.full_path

    def policy(self, endpoint: Endpoint) -> str:
        return render_to_string("admin/endpoints/endpoint/policy.html", {"endpoint": endpoint})

    @admin.display(description="tools")
    def tool_count(self, endpoint: Endpoint) -> int:
        return len(
            offered_tools(read_only=endpoint.only_reads, switched_off=endpoint.switched_off())
        )
