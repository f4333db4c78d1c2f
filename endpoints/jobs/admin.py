"""Operators follow and cancel jobs, and download exports. No page shows what a job has found."""

from typing import Any
from uuid import UUID

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.defaultfilters import filesizeformat
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html
from django.views.decorators.http import require_POST

from audit.view_helpers import request_audit_fields
from endpoints.jobs import exports, lifecycle
from endpoints.jobs.models import Export, Job
from endpoints.jobs.status import BULKY, progress_of, summary_of

BADGE_CLASSES = {"running": "info", "succeeded": "good", "failed": "bad"}


class ReadOnlyAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    search_fields = ["topic", "user_name", "id"]
    list_per_page = 50
    view_on_site = False

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


@admin.register(Job)
class JobAdmin(ReadOnlyAdmin):
    list_display = [
        "topic",
        "status",
        "progress",
        "matches",
        "user_name",
        "endpoint_name",
        "created_at",
        "button",
    ]
    list_filter = ["state", "endpoint_name"]
    fields = [
        *("id", "topic", "status", "error", "progress", "matches", "speed", "button"),
        *("user_name", "endpoint_name", "cluster_name", "created_at", "started_at", "finished_at"),
    ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Job]:
        return Job.objects.defer(*BULKY).select_related("export")

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(require_POST(self.cancel))
        return [path("<uuid:job_id>/cancel/", view, name="scans_job_cancel"), *super().get_urls()]

    def cancel(self, request: HttpRequest, job_id: UUID) -> HttpResponse:
        if not request.user.has_perm("scans.change_job"):
            raise PermissionDenied
        job = get_object_or_404(self.get_queryset(request), pk=job_id)
        reason, operator = "An operator cancelled it.", request_audit_fields(request)
        if lifecycle.end(job.pk, Job.State.CANCELLED, reason, by=operator):
            self.message_user(request, f"The {job.verb} of {job.topic} is cancelled.")
        else:
            self.message_user(
                request, f"The {job.verb} of {job.topic} had already ended.", "warning"
            )
        return redirect("admin:scans_job_changelist")

    @admin.display(description="state", ordering="state")
    def status(self, job: Job) -> str:
        return format_html(
            '<span class="badge {}">{}</span>', BADGE_CLASSES.get(job.state, ""), job.state
        )

    def progress(self, job: Job) -> str:
        bar = '<span class="nowrap"><progress max="100" value="{0}"></progress> {0}%</span>'
        return format_html(bar, f"{progress_of(job).percent:g}")

    def matches(self, job: Job) -> str:
        return f"{job.match_count:,} of {job.scanned_messages:,}"

    def speed(self, job: Job) -> str:
        summary = summary_of(job)
        left = "" if summary.seconds_left is None else f", about {summary.seconds_left:,} s left"
        rate = summary.offsets_per_second
        return f"{rate:,} offsets a second{left}" if rate else "-"

    @admin.display(description="action")
    def button(self, job: Job) -> str:
        if job.active:
            button = '<button class="btn small danger" formaction="{}">Cancel</button>'
            return format_html(button, reverse("admin:scans_job_cancel", args=[job.pk]))
        return _download_link(job.export) if job.export else "-"


@admin.register(Export)
class ExportAdmin(ReadOnlyAdmin):
    list_display = [
        "name",
        "topic",
        "records",
        "user_name",
        "endpoint_name",
        "expires_at",
        "download",
    ]
    list_filter = ["endpoint_name"]
    search_fields = ["name", "topic", "user_name"]
    fields = [
        *("name", "topic", "records", "download"),
        *("user_name", "endpoint_name", "cluster_name", "created_at", "expires_at"),
    ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Export]:
        return Export.objects.filter(size__isnull=False)

    def delete_model(self, request: HttpRequest, obj: Export) -> None:
        exports.delete(obj)

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Export]) -> None:
        for export in queryset:
            exports.delete(export)

    @admin.display(ordering="messages")
    def records(self, export: Export) -> str:
        return f"{export.messages:,}"

    def download(self, export: Export) -> str:
        return _download_link(export)


def _download_link(export: Export) -> str:
    link = '<a class="btn small nowrap" href="{}">Download {}</a>'
    return format_html(link, export.get_absolute_url(), filesizeformat(export.size or 0))
