"""People make and revoke their own tokens, for the endpoints that they were granted."""

from datetime import timedelta
from typing import Any, cast

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_variables
from django.views.decorators.http import require_POST

from endpoints.models import AccessToken, Endpoint
from endpoints.views.client_setup import client_setup, show_new_token

MAX_ACTIVE = 50
SHOWN_INACTIVE = 20


class OwnTokenForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="What it is for, such as 'laptop'.")
    endpoints = forms.ModelMultipleChoiceField(
        Endpoint.objects.none(), widget=forms.CheckboxSelectMultiple
    )
    days = forms.TypedChoiceField(
        label="Expires after",
        choices=[(1, "1 day"), (7, "7 days"), (30, "30 days"), (90, "90 days"), (365, "1 year")],
        coerce=int,
        initial=90,
    )

    def __init__(self, user: User, data: Any) -> None:
        super().__init__(data)
        self.user, self.granted = user, Endpoint.objects.granted_to(user)
        cast(Any, self.fields["endpoints"]).queryset = self.granted
        if len(self.granted) == 1:
            self.initial["endpoints"] = self.granted

    def clean(self) -> dict[str, Any]:
        if self.user.access_tokens.filter(_active()).count() >= MAX_ACTIVE:
            self.add_error(None, f"You have {MAX_ACTIVE} active tokens. Revoke one first.")
        return self.cleaned_data


@never_cache
@login_required
@sensitive_variables()
def own_tokens(request: HttpRequest) -> HttpResponse:
    user = cast(User, request.user)
    form = OwnTokenForm(user, request.POST if request.method == "POST" else None)
    if form.is_valid():
        chosen = form.cleaned_data
        expires_at = timezone.now() + timedelta(days=chosen["days"])
        token = AccessToken(user=user, name=chosen["name"], expires_at=expires_at, self_issued=True)
        secret = token.issue(chosen["endpoints"], by=user.username, request=request)
        return show_new_token(request, token, secret, back=request.path)
    tokens = user.access_tokens.prefetch_related("endpoints")
    context = {
        "title": "My tokens",
        "form": form,
        "tokens": [*tokens.filter(_active()), *tokens.exclude(_active())[:SHOWN_INACTIVE]],
        "setups": [client_setup(request, endpoint) for endpoint in form.granted],
    }
    return render(request, "tokens/list.html", context)


@login_required
@require_POST
def revoke(request: HttpRequest, pk: int) -> HttpResponse:
    token = get_object_or_404(AccessToken, pk=pk, user=request.user)
    token.revoke(by=token.user.username, request=request)
    messages.success(request, f"The token {token} is revoked.")
    return redirect("tokens:list")


def _active() -> Q:
    return Q(revoked_at=None) & (Q(expires_at=None) | Q(expires_at__gt=timezone.now()))


app_name = "tokens"
urlpatterns = [path("", own_tokens, name="list"), path("<int:pk>/revoke/", revoke, name="revoke")]
