import re
from difflib import get_close_matches
from typing import Any, TypeVar

from django.conf import settings
from django.contrib.auth.models import Group, User
from django.core.exceptions import ObjectDoesNotExist, ValidationError
from django.core.validators import RegexValidator
from django.db import models

from clusters.codecs.masks.rules import MaskRule, check_mask_rule
from clusters.models import Cluster
from clusters.models.cluster import ClusterPart
from clusters.models.revisions import ChildModel, RevisionedModel
from clusters.scoped.rules import ScopeRules, clean_scope
from endpoints.catalogue import ALWAYS_ON, all_tools

M = TypeVar("M", bound=models.Model)

LONGEST_PATH = 200


def get_or_none(rows: models.QuerySet[M], **lookup: Any) -> M | None:
    """For the lookups of every request: `first()` adds an ordering and takes a third longer."""
    try:
        return rows.get(**lookup)
    except ObjectDoesNotExist:
        return None


class EndpointQuerySet(models.QuerySet["Endpoint"]):
    def granted_to(self, user: User) -> "EndpointQuerySet":
        """Those for which a person may create tokens of their own."""
        return self.filter(
            models.Q(granted_users=user) | models.Q(granted_groups__user=user)
        ).distinct()


class ClusterLimits(ClusterPart):
    """A config file's `read_only` and `tools` on a cluster. They bind all of its endpoints."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, related_name="limits")
    read_only = models.BooleanField(default=False)
    switched_off = models.JSONField(default=list, blank=True)

    def __str__(self) -> str:
        return f"limits of {self.cluster}"

    @classmethod
    def of(cls, cluster: Cluster) -> "ClusterLimits":
        return getattr(cluster, "limits", None) or cls()


class Endpoint(RevisionedModel):
    """A URL, and the policy under which agents use one cluster through it."""

    class Auth(models.TextChoices):
        TOKEN = "token", "Bearer token"
        NONE = "none", "None: anyone who can reach the URL"

    name = models.CharField(
        max_length=100,
        unique=True,
        validators=[RegexValidator(r"^\S(.*\S)?\Z", "A name cannot begin or end with a space.")],
    )
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="endpoints")
    path = models.CharField(
        max_length=LONGEST_PATH, unique=True, blank=True, help_text="Leave empty for /mcp/NAME."
    )
    description = models.TextField(blank=True, help_text="Agents read this in server_config.")
    read_only = models.BooleanField(
        "read-only", default=True, help_text="Nothing can change this cluster through this URL."
    )
    auth = models.CharField("authentication", max_length=8, choices=Auth, default=Auth.TOKEN)
    approval = models.BooleanField(
        "writes need approval",
        default=False,
        help_text="A member of Approvers must agree to each confirmed write.",
    )
    exports = models.BooleanField(
        "allow exports", default=True, help_text="Searches may write their matches to files."
    )
    # In the config file's form. Null allows everything.
    scope = models.JSONField(null=True, blank=True)
    granted_users = models.ManyToManyField(
        User,
        blank=True,
        related_name="granted_endpoints",
        help_text="These people can create their own tokens for this endpoint.",
    )
    granted_groups = models.ManyToManyField(Group, blank=True, related_name="granted_endpoints")
    config_file = models.TextField(blank=True, editable=False)

    objects = EndpointQuerySet.as_manager()

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        self.path = "/" + (self.path.strip() or f"mcp/{self.name}").strip("/")
        errors = {}
        if problem := _path_problem(self.path):
            errors["path"] = problem
        if self.approval and self.auth == self.Auth.NONE:
            errors["approval"] = "Approval needs a known requester, so it needs token auth."
        if self.scope is not None:
            try:
                self.scope = clean_scope(self.scope)
            except ValueError as error:
                errors["scope"] = str(error)
        if errors:
            raise ValidationError(errors)

    @property
    def full_path(self) -> str:
        return f"{settings.BASE_PATH}{self.path}"

    @property
    def only_reads(self) -> bool:
        """By its own setting or its cluster's."""
        return self.read_only or ClusterLimits.of(self.cluster).read_only

    def scope_rules(self) -> ScopeRules | None:
        return None if self.scope is None else ScopeRules(self.scope)

    def switched_off(self) -> set[str]:
        """By its own switches or its cluster's."""
        if not self.pk:
            return set()
        own = {switch.tool for switch in self.switches.all() if not switch.enabled}
        return own.union(ClusterLimits.of(self.cluster).switched_off)


def _path_problem(path: str) -> str:
    segments = path.split("/")[1:]
    if path == "/":
        return "The path cannot be /."
    if len(path) > LONGEST_PATH:
        return f"The path cannot be longer than {LONGEST_PATH} characters, with its first /."
    if segments[0] in settings.RESERVED_PATHS:
        return f"The path cannot begin with /{segments[0]}, which the server itself uses."
    if character := re.search(r"[?#%\\\s\x00-\x1f]", path):
        return f"The path cannot contain {character[0]!r}."
    if {"", ".", ".."} & set(segments):
        return "The path cannot have an empty, . or .. segment, which clients rewrite."
    return ""


class ToolSwitch(ChildModel):
    """A tool with no switch is on."""

    owner_field = "endpoint"

    endpoint = models.ForeignKey(Endpoint, models.CASCADE, related_name="switches")
    tool = models.CharField(max_length=64)
    enabled = models.BooleanField(default=False)

    class Meta:
        ordering = ["tool"]
        verbose_name_plural = "tool switches"
        constraints = [models.UniqueConstraint(fields=["endpoint", "tool"], name="one_switch")]

    def __str__(self) -> str:
        return f"{self.tool} {'on' if self.enabled else 'off'}"

    def clean(self) -> None:
        if self.tool not in all_tools():
            nearest = get_close_matches(self.tool.lower(), all_tools(), n=1)
            hint = f" Did you mean {nearest[0]}?" if nearest else ""
            raise ValidationError({"tool": f"There is no tool {self.tool!r}.{hint}"})
        if self.tool == ALWAYS_ON and not self.enabled:
            raise ValidationError({"enabled": f"{ALWAYS_ON} cannot be switched off."})


class MaskingRule(ChildModel):
    class Action(models.TextChoices):
        REDACT = "redact", "Redact"
        HASH = "hash", "Hash, so that equal values stay equal"

    owner_field = "endpoint"

    endpoint = models.ForeignKey(Endpoint, models.CASCADE, related_name="masking_rules")
    topic = models.CharField(max_length=255, help_text="A name, or a glob such as orders-*.")
    fields = models.TextField(
        blank=True, help_text="One path a line, as sample_messages prints them: items[*].card"
    )
    keep = models.TextField(
        "keep only",
        blank=True,
        help_text="One path a line. Every other field and header is hidden; @key keeps the key.",
    )
    tags = models.TextField(
        "schema tags", blank=True, help_text="One a line, such as PII. Fields tagged so are hidden."
    )
    headers = models.TextField(blank=True, help_text="One name a line.")
    key = models.BooleanField("mask the key", default=False)
    action = models.CharField(max_length=8, choices=Action, default=Action.REDACT)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.action} on {self.topic}"

    def clean(self) -> None:
        try:
            check_mask_rule(self.rule())
        except ValueError as error:
            raise ValidationError(str(error)) from None

    def rule(self) -> MaskRule:
        return MaskRule(
            self.topic,
            _lines(self.fields),
            _lines(self.headers),
            self.key,
            self.action,
            keep=_lines(self.keep),
            tags=_lines(self.tags),
        )


def _lines(text: str) -> tuple[str, ...]:
    lines = text.removeprefix("\ufeff").splitlines()
    return tuple(line.strip() for line in lines if line.strip())
