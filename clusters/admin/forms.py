"""Forms that hold secrets. Whoever can edit a cluster must not be able to learn them."""

from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.forms.models import BaseInlineFormSet

from clusters.admin.fields import LinesField, PairsField, SecretFormField
from clusters.connection import AWS_MSK_IAM
from clusters.models import Cluster
from clusters.models.sasl import FIELDS_OF, OPTIONS
from clusters.models.tls import TLS_OPTIONS
from clusters.models.validation import split_list
from clusters.references import is_reference
from clusters.secrets import Secret, secret_fields


class SecretsForm(forms.ModelForm):  # type: ignore[type-arg]
    # Set for each request by the admin.
    superuser = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.secrets = [name for name in secret_fields(type(self.instance)) if name in self.fields]
        for name in self.secrets:
            field = self.fields[name]
            assert isinstance(field, SecretFormField)
            field.widget.stored = getattr(self.instance, name)
            field.widget.multiline = name == "tls_key"

    def secrets_rerouted(self) -> bool:
        """Whether this edit changes who gets to see the form's secrets."""
        raise NotImplementedError

    def clean(self) -> None:
        super().clean()
        if not self.superuser:
            self._refuse_references()
        if self.instance.pk and self.secrets_rerouted():
            for name in self.secrets:
                if self.cleaned_data.get(name) and name not in self.changed_data:
                    self.add_error(name, "Enter this again: you changed where or how it is sent.")

    def _refuse_references(self) -> None:
        """Before the model resolves one: its errors would tell what exists on the server."""
        for name in {*self.secrets, *TLS_OPTIONS}.intersection(self.changed_data):
            value = self.cleaned_data.get(name, "")
            if is_reference(value.reveal() if isinstance(value, Secret) else value):
                self.add_error(name, "Only a superuser may use {env:...} or {file:...}.")


def destination_changed(cluster: Cluster) -> bool:
    """Whether an unsaved edit changes which brokers the server connects to and trusts."""

    def destination(row: Cluster) -> tuple[object, ...]:
        return set(row.addresses), row.tls_enabled, row.tls_ca.split()

    return bool(cluster.pk) and destination(cluster) != destination(
        Cluster.objects.get(pk=cluster.pk)
    )


class ClusterForm(SecretsForm):
    lag_include = LinesField(
        label="Only these groups", required=False, help_text="Names or globs, one a line."
    )
    lag_exclude = LinesField(
        label="Never these groups", required=False, help_text="This list wins over the other."
    )

    def secrets_rerouted(self) -> bool:
        return set(split_list(self.cleaned_data.get("brokers", ""))) != set(
            split_list(self.instance.brokers)
        )


class SaslForm(SecretsForm):
    scopes = LinesField(required=False, help_text="One a line.")
    extensions = PairsField(required=False, help_text="One name=value a line.")

    def secrets_rerouted(self) -> bool:
        if {"mechanism", "token_url"} & {*self.changed_data}:
            return True
        return "cluster" in self.cleaned_data and destination_changed(self.cleaned_data["cluster"])

    def clean(self) -> None:
        mechanism = self.cleaned_data.get("mechanism", "")
        # The page hides the other mechanisms' fields, so nobody could empty them.
        for name in set(OPTIONS) - set(FIELDS_OF.get(mechanism, OPTIONS)):
            self.errors.pop(name, None)
            self.cleaned_data[name] = self.instance._meta.get_field(name).get_default()
        super().clean()
        # Like {env:...}, this sends the server's own credentials to whichever broker is named.
        uses_server_role = mechanism == AWS_MSK_IAM and (
            self.has_changed() or self.secrets_rerouted()
        )
        if uses_server_role and not self.superuser:
            self.add_error("mechanism", "Only a superuser may set up or move an IAM login.")


class SaslFormSet(BaseInlineFormSet):  # type: ignore[type-arg]
    def clean(self) -> None:
        super().clean()
        # A login that the request leaves out would follow the cluster without being asked for.
        submitted = [form.instance.pk for form in self.initial_forms if form.instance.pk]
        if (
            destination_changed(self.instance)
            and self.instance.sasl_entries.exclude(pk__in=submitted).exists()
        ):
            raise ValidationError("This cluster has a login that the form lacks. Reload the page.")


class RegistryForm(SecretsForm):
    def secrets_rerouted(self) -> bool:
        return bool({"urls", "tls_ca"} & {*self.changed_data})
