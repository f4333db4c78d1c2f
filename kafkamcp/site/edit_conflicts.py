"""Keeps a form that was opened before someone else's save from undoing that save."""

from typing import Any

from django.contrib.admin.utils import flatten_fieldsets, unquote
from django.core import signing
from django.core.exceptions import BadRequest
from django.db import connection, transaction
from django.http import HttpRequest, HttpResponse, QueryDict
from django.utils.crypto import salted_hmac

from audit.changes import AuditedAdminMixin, SecretValue, Snapshot
from kafkamcp.site.form_merge import FormMerge, Inputs, digests_of

# The hidden input that says what the form showed when it was opened.
OPENED = "_opened"
SALT = "kafkamcp.form"
CONFLICT = "Nothing was saved: someone else changed this after you opened it."


def lock_admin() -> None:
    """One change at a time until the transaction ends, which SQLite ensures by itself.

    A row's lock would not do: a grant is edited from both its ends, and any superuser may be last.
    """
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(hashtext('admin'))")


class EditConflictMixin(AuditedAdminMixin):
    """A stale form is not saved. It comes back with both people's changes, to be saved again."""

    def changeform_view(
        self,
        request: HttpRequest,
        object_id: Any = None,
        form_url: str = "",
        extra_context: Any = None,
    ) -> HttpResponse:
        view = super().changeform_view

        def respond() -> HttpResponse:
            context = self._compare(request, object_id) if object_id else {}
            return view(request, object_id, form_url, context | (extra_context or {}))

        if request.method != "POST":
            return respond()
        with transaction.atomic():
            lock_admin()
            return respond()

    def get_form(self, request: HttpRequest, *arguments: Any, **options: Any) -> Any:
        form: Any = super().get_form(request, *arguments, **options)
        return (
            type(form.__name__, (_StaleFormMixin, form), {})
            if "stale_form" in vars(request)
            else form
        )

    def _compare(self, request: HttpRequest, object_id: str) -> dict[str, Any]:
        """The page's context. After a conflict, the request holds the merged form."""
        row = self.get_object(request, unquote(object_id))
        if row is None or not self.has_change_permission(request, row):
            return {}
        # The page is built from a later read, so it is never older than what is noted here.
        facts = self.snapshot(row)
        for name in self.get_readonly_fields(request, row):
            facts.pop(name, None)
        forms = self._unbound_forms(request, row)
        now: dict[str, Any] = {"facts": _keyed_digests(facts), "inputs": digests_of(*forms)}
        context = {"opened": signing.dumps(now, salt=SALT, compress=True)}
        if OPENED not in request.POST:
            return context
        try:
            then = signing.loads(request.POST[OPENED], salt=SALT)
        except signing.BadSignature:
            raise BadRequest("This server did not make that form. Reload the page.") from None
        theirs = [
            {
                "field": name,
                "now": facts.get(name),
                "secret": isinstance(facts.get(name), SecretValue),
            }
            for name in now["facts"] | then["facts"]
            if now["facts"].get(name) != then["facts"].get(name)
        ]
        if not theirs:
            return context
        merge = FormMerge(
            then["inputs"], {**dict(request.POST.lists()), **dict(request.FILES.lists())}
        )
        _replace_form_data(request, merge.onto(*forms))
        vars(request)["stale_form"] = True
        return context | {"conflict": {"theirs": theirs, "clashes": merge.clashes}}

    def _unbound_forms(self, request: HttpRequest, row: Any) -> tuple[Any, list[Any]]:
        fields = flatten_fieldsets(self.get_fieldsets(request, row))
        return self.get_form(request, row, change=True, fields=fields)(instance=row), [
            formset(instance=row, queryset=inline.get_queryset(request))
            for formset, inline in self.get_formsets_with_inlines(request, row)
        ]


class _StaleFormMixin:
    def full_clean(self: Any) -> None:
        super().full_clean()  # type: ignore[misc]
        self.add_error(None, CONFLICT)


def _keyed_digests(facts: Snapshot) -> dict[str, str]:
    """Keyed, because the browser gets them and some are of secrets."""
    return {
        name: salted_hmac(SALT, repr(value), algorithm="sha256").hexdigest()[:16]
        for name, value in facts.items()
    }


def _replace_form_data(request: Any, inputs: Inputs) -> None:
    request.POST = QueryDict(mutable=True)
    request.FILES.clear()
    for name, values in inputs.items():
        (request.POST if isinstance(values[0], str) else request.FILES).setlist(name, values)
