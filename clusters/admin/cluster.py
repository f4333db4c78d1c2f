from collections import Counter
from hashlib import sha256
from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db import models, transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, path
from django.utils.decorators import method_decorator
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from clusters.admin import forms
from clusters.admin.connection_test import findings
from clusters.admin.fields import SecretFormField, TextField, lines_widget
from clusters.admin.format_form import TopicFormatForm
from clusters.admin.managed import ManagedByFileAdmin
from clusters.models import Cluster, SaslEntry, SchemaRegistry, TopicFormat
from clusters.models.registry import REGISTRY_OPTIONS
from clusters.models.sasl import FIELDS_OF, OPTIONS
from clusters.models.tls import TLS_OPTIONS
from clusters.secrets import SecretField

FORM_FIELDS: Any = {
    SecretField: {"form_class": SecretFormField},
    models.TextField: {"form_class": TextField, "widget": lines_widget(3)},
}


def _is_superuser(request: HttpRequest) -> bool:
    return bool(getattr(request.user, "is_superuser", False))


class PartInline(admin.StackedInline):  # type: ignore[type-arg]
    """Whoever may edit a cluster sees all its parts, so no secret can miss being asked for."""

    extra = 0
    formfield_overrides = FORM_FIELDS

    def get_formset(self, request: HttpRequest, obj: Any = None, **kwargs: Any) -> Any:
        formset: Any = super().get_formset(request, obj, **kwargs)
        formset.form.superuser = _is_superuser(request)
        return formset

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        fields: Any = super().get_fields(request, obj)
        if self.has_change_permission(request, obj):
            return fields
        rows = self.model._default_manager.filter(cluster=obj)
        return [name for name in fields if any(getattr(row, name, None) for row in rows)]

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return True

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        clusters = self.admin_site.get_model_admin(Cluster)
        if obj:
            return clusters.has_change_permission(request, obj)
        return clusters.has_add_permission(request)

    has_add_permission = has_delete_permission = has_change_permission


class SaslInline(PartInline):
    model = SaslEntry
    form = forms.SaslForm
    formset = forms.SaslFormSet
    fields = ["mechanism", *OPTIONS, "position"]


class RegistryInline(PartInline):
    model = SchemaRegistry
    form = forms.RegistryForm
    fields = [*REGISTRY_OPTIONS, *TLS_OPTIONS]


class TopicFormatInline(PartInline):
    model = TopicFormat
    form = TopicFormatForm
    fields = ["topic", "part", "format", "message_type"]

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        editable = self.has_change_permission(request, obj)
        schema = ["sources", "schema_files", "descriptor_file"] if editable else []
        return [*super().get_fields(request, obj), *schema]


@admin.register(Cluster)
class ClusterAdmin(ManagedByFileAdmin):
    form = forms.ClusterForm
    formfield_overrides = FORM_FIELDS
    inlines = [SaslInline, RegistryInline, TopicFormatInline]
    list_display = ["name", "brokers", "security", "managed_by"]
    actions = ["test_connection"]
    fieldsets = [
        (None, {"fields": ["name", "brokers"]}),
        ("TLS", {"fields": ["tls_enabled", *TLS_OPTIONS]}),
        (
            "Lag history",
            {
                "fields": ["lag_enabled", "lag_interval", "lag_include", "lag_exclude"],
                "classes": ["collapse"],
            },
        ),
    ]

    class Media:
        css = {"all": ["clusters/admin.css"]}

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).prefetch_related("sasl_entries")

    def get_form(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        form: Any = super().get_form(request, *args, **kwargs)
        form.superuser = _is_superuser(request)
        return form

    @method_decorator(sensitive_post_parameters())
    def changeform_view(self, *args: Any, **kwargs: Any) -> HttpResponse:
        return super().changeform_view(*args, **kwargs)

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> HttpResponse:
        context["mechanisms_by_option"] = {
            option: [mechanism for mechanism, own in FIELDS_OF.items() if option in own]
            for option in OPTIONS
        }
        return super().render_change_form(request, context, *args, **kwargs)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Only what people made. Django would also list every row of the lag history."""
        rows: list[Any] = []
        counts: Counter[str] = Counter({"clusters": len(objs)})
        forbidden = {"cluster" for one in objs if not self.has_delete_permission(request, one)}
        for cluster in objs:
            parts: list[Any] = []
            for relation in Cluster._meta.related_objects:
                model: Any = relation.related_model
                related = model._default_manager.filter(**{relation.field.name: cluster})
                listed, counted, denied, _ = super().get_deleted_objects(related, request)
                parts += listed
                counts.update(counted)
                forbidden |= denied
            rows += [f"Cluster: {cluster}", [*parts, "Its lag history"]]
        return rows, counts, forbidden, []

    def recorded_facts(self, cluster: Cluster) -> dict[str, str]:
        """For the audit log, which would not otherwise see that an upload changed."""
        return {
            f"topic format {row.pk}: descriptor set": sha256(row.descriptor_set).hexdigest()
            for row in cluster.topic_formats.exclude(descriptor_set=b"")
        }

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(require_POST(self.test_view))
        return [path("<int:pk>/test/", view, name="clusters_cluster_test"), *super().get_urls()]

    @admin.display
    def security(self, cluster: Cluster) -> str:
        tls = "mutual TLS" if cluster.tls_certificate else "TLS"
        logins = map(str, cluster.sasl_entries.all())
        return ", ".join([tls if cluster.tls_enabled else "plaintext", *logins])

    @admin.action(description="Test connection", permissions=["view"])
    def test_connection(self, request: HttpRequest, clusters: Any) -> None:
        for cluster in clusters:
            for level, text in findings(cluster):
                self.message_user(request, text, level)

    def test_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        self.test_connection(request, [get_object_or_404(Cluster, pk=pk)])
        return redirect("admin:clusters_cluster_change", pk)

    def response_add(self, request: HttpRequest, obj: Cluster, *args: Any, **kwargs: Any) -> Any:
        return self._then_test(request, obj) or super().response_add(request, obj, *args, **kwargs)

    def response_change(self, request: HttpRequest, obj: Cluster) -> Any:
        return self._then_test(request, obj) or super().response_change(request, obj)

    def _then_test(self, request: HttpRequest, cluster: Cluster) -> HttpResponse | None:
        if "_test" not in request.POST:
            return None
        self.message_user(request, f"Saved {cluster}.")
        # Not before: a silent broker would keep the database locked.
        saved = Cluster.objects.filter(pk=cluster.pk)
        transaction.on_commit(lambda: self.test_connection(request, saved))
        return redirect("admin:clusters_cluster_change", cluster.pk)
