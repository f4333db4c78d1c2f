"""Logging in and out, for every role."""

import math
from http import HTTPStatus
from typing import Any

from django.contrib import messages
from django.contrib.auth import forms, views
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.urls import reverse_lazy

from audit.models import AuditRecord, Kind, Outcome
from audit.rate_limit import record_refusal
from audit.recorder import record_event
from audit.view_helpers import request_audit_fields
from kafkamcp.site.throttle import LoginAttempt, LoginThrottled

WRONG_PASSWORD = "Wrong password, or the account is inactive."


class LoginForm(forms.AuthenticationForm):
    request: HttpRequest
    retry_after = 0

    def clean(self) -> dict[str, Any]:
        if self.errors:
            return self.cleaned_data
        name = self.cleaned_data["username"]
        attempt = LoginAttempt(name, self.request.META.get("REMOTE_ADDR", ""))
        try:
            attempt.begin()
            super().clean()
        except LoginThrottled as throttled:
            self.retry_after = throttled.seconds
            _record_refused(self.request, name, "login locked out", "Too many failed logins.")
            minutes = math.ceil(throttled.seconds / 60)
            raise ValidationError(f"Too many failed logins. Try again in {minutes} min.") from None
        except ValidationError:
            _record_refused(self.request, name, "login failed", WRONG_PASSWORD)
            raise
        attempt.succeed()
        return self.cleaned_data


def _record_refused(request: HttpRequest, name: str, action: str, error: str) -> None:
    # An unknown name is left out: it is often a password typed into the wrong box.
    known = name if User.objects.filter(username=name).exists() else ""
    record = AuditRecord(
        kind=Kind.LOGIN,
        action=action,
        outcome=Outcome.DENIED,
        error=error if known else "No such user.",
        **request_audit_fields(request) | {"user": known},
    )
    record_refusal(record, known)


class LoginView(views.LoginView):
    form_class = LoginForm
    next_page = "start"
    template_name = "site/login.html"
    extra_context = {"title": "Log in"}

    def form_valid(self, form: Any) -> HttpResponse:
        response = super().form_valid(form)
        record_event(Kind.LOGIN, "logged in", **request_audit_fields(self.request))
        return response

    def form_invalid(self, form: Any) -> HttpResponse:
        response = super().form_invalid(form)
        if form.retry_after:
            response.status_code = HTTPStatus.TOO_MANY_REQUESTS
            response["Retry-After"] = form.retry_after
        return response


class LogoutView(views.LogoutView):
    next_page = "login"

    def post(self, request: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        if request.user.is_authenticated:
            record_event(Kind.LOGIN, "logged out", **request_audit_fields(request))
        return super().post(request, *args, **kwargs)


class PasswordView(views.PasswordChangeView):
    template_name = "site/password.html"
    success_url = reverse_lazy("start")
    title = "Change your password"

    def form_valid(self, form: Any) -> HttpResponse:
        response = super().form_valid(form)
        record_event(Kind.LOGIN, "password changed", **request_audit_fields(self.request))
        messages.success(self.request, "Your password has been changed.")
        return response
