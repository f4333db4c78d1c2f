"""The admin site: who may enter, and that no change made in it is lost or goes unrecorded."""

from collections.abc import Iterable
from typing import Any

from django.contrib import admin
from django.contrib.admin.actions import delete_selected
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import Model
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, URLResolver, path, reverse
from django.views.generic import RedirectView

from kafkamcp.site import home
from kafkamcp.site.edit_conflicts import EditConflictMixin


class AdminSite(admin.AdminSite):
    site_title = site_header = "kafkamcp"
    index_title = "Overview"
    index_template = "site/home.html"
    enable_nav_sidebar = False

    def __init__(self, name: str = "admin") -> None:
        super().__init__(name)
        # Django records a bulk deletion first, in no transaction, so a failed one would stay so.
        self.add_action(transaction.atomic(delete_selected))

    def has_permission(self, request: HttpRequest) -> bool:
        """Being in Operators is enough: nobody has to remember the staff flag as well."""
        return request.user.has_perm("endpoints.view_endpoint") or super().has_permission(request)

    def register(
        self,
        model_or_iterable: type[Model] | Iterable[type[Model]],
        admin_class: type[Any] | None = None,
        **options: Any,
    ) -> None:
        declared = admin_class or admin.ModelAdmin
        recording = type(declared.__name__, (EditConflictMixin, declared), {})
        super().register(model_or_iterable, recording, **options)

    def get_urls(self) -> list[URLResolver | URLPattern]:
        health = path("health/<int:pk>/", self.admin_view(home.cluster_health), name="health")
        # Ours records the change.
        password = path("password_change/", RedirectView.as_view(pattern_name="password"))
        return [health, password, *super().get_urls()]

    def index(self, request: HttpRequest, extra_context: Any = None) -> TemplateResponse:
        if not request.user.has_perm("endpoints.view_endpoint"):
            raise PermissionDenied
        return super().index(request, home.overview())

    def login(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        """There is one login form, so that none escapes the throttle."""
        if request.user.is_anonymous:
            return redirect_to_login(request.GET.get("next", reverse("admin:index")))
        if not self.has_permission(request):
            raise PermissionDenied
        return redirect("admin:index")
