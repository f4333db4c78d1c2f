from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import timezone

from audit.changes import Snapshot, subjects_of_kind
from audit.recorder import Subjects
from endpoints.models import AccessToken, Endpoint
from endpoints.views.client_setup import show_new_token


class TokenForm(forms.ModelForm):  # type: ignore[type-arg]
    def clean_expires_at(self) -> Any:
        expires_at = self.cleaned_data["expires_at"]
        if expires_at and not self.instance.pk and expires_at <= timezone.now():
            raise ValidationError("This time has passed, so the token would never work.")
        return expires_at


@admin.register(AccessToken)
class AccessTokenAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    form = TokenForm
    actions = ["revoke"]
    list_display = ["name", "user", "hint", "opens", "status", "last_used_at", "expires_at"]
    list_filter = ["endpoints"]
    search_fields = ["name", "hint", "user__username"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[AccessToken]:
        return super().get_queryset(request).select_related("user").prefetch_related("endpoints")

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        facts = ["status", "hint", "made_by", "created_at", "last_used_at"] if obj else []
        return ["name", "user", "endpoints", "expires_at", *facts]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        """A token never changes hands: its calls would then be recorded under another's name."""
        return ["user", *self.get_fields(request, obj)[4:]] if obj else []

    def formfield_for_manytomany(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        return db_field.formfield(widget=forms.CheckboxSelectMultiple)

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        endpoints = list(Endpoint.objects.all()[:2])
        likely = {"user": request.user.pk, "endpoints": endpoints if len(endpoints) == 1 else []}
        return likely | super().get_changeform_initial_data(request)

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        if change:
            # Saving every field could undo a revocation made since the row was read.
            obj.save(update_fields=["name", "expires_at"])
        else:
            obj.issued_by = request.user
            obj.secret = obj.issue(
                form.cleaned_data["endpoints"], by=request.user.get_username(), request=request
            )

    def response_add(self, request: HttpRequest, obj: Any, *args: Any, **kwargs: Any) -> Any:
        back = reverse("admin:endpoints_accesstoken_changelist")
        return show_new_token(request, obj, obj.secret, back)

    def response_change(self, request: HttpRequest, obj: Any) -> HttpResponse:
        if "_revoke" in request.POST:
            self.revoke(request, [obj])
            return self.response_post_save_change(request, obj)
        return super().response_change(request, obj)

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> HttpResponse:
        """A form that is stale or invalid must not hold up a revocation."""
        if "_revoke" in request.POST and context["original"]:
            return self.response_change(request, AccessToken.objects.get(pk=context["original"].pk))
        return super().render_change_form(request, context, *args, **kwargs)

    def recorded_subjects(self, token: AccessToken, before: Snapshot, after: Snapshot) -> Subjects:
        return subjects_of_kind(
            "endpoint", before.get("endpoints", []) + after.get("endpoints", [])
        )

    @admin.action(description="Revoke selected access tokens", permissions=["change"])
    def revoke(self, request: HttpRequest, tokens: Any) -> None:
        for token in tokens:
            token.revoke(by=request.user.get_username(), request=request)
        self.message_user(request, f"Revoked: {', '.join(map(str, tokens))}.")

    @admin.display(description="endpoints")
    def opens(self, token: AccessToken) -> str:
        return ", ".join(endpoint.name for endpoint in token.endpoints.all())

    def made_by(self, token: AccessToken) -> str:
        if token.issued_by:
            return f"{token.issued_by}, who therefore cannot approve its writes"
        if token.self_issued:
            return "Its owner, so it needs their grant"
        return "Nobody with a login here; the audit log has their name"

    def status(self, token: AccessToken) -> str:
        return render_to_string("tokens/state.html", {"token": token})
