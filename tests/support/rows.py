"""Rows in the database that the tests share with the `server` fixture."""

import secrets

from django.contrib.auth.models import Group, User

from audit.models import AuditRecord
from clusters.models import Cluster, SchemaRegistry
from endpoints.models import AccessToken, Endpoint


def unique(prefix):
    return f"{prefix}-{secrets.token_hex(4)}"


def add_cluster(brokers, registry=None, **fields):
    fields = {"name": unique("cluster"), "lag_enabled": False, **fields}
    cluster = Cluster.objects.create(brokers=brokers, **fields)
    if registry:
        SchemaRegistry.objects.create(cluster=cluster, urls=registry)
    return cluster


def add_endpoint(cluster, off=(), masking=(), **fields):
    """Writable unless told otherwise. `masking` holds the fields of each MaskingRule.

    `scope` takes the form that it has in the config file.
    """
    endpoint = Endpoint(
        cluster=cluster, **{"name": unique("endpoint"), "read_only": False, **fields}
    )
    endpoint.full_clean()
    endpoint.save()
    for tool in off:
        endpoint.switches.create(tool=tool, enabled=False)
    for rule in masking:
        lists = {name: "\n".join(one) for name, one in rule.items() if isinstance(one, list)}
        endpoint.masking_rules.create(**rule | lists)
    return endpoint


def add_user(*groups, **fields):
    user = User.objects.create_user(**{"username": unique("user"), **fields})
    user.groups.set([Group.objects.get(name=name) for name in groups])
    return user


def add_token(*endpoints, user=None, **fields):
    """Returns the token, with its secret as `.secret`."""
    token = AccessToken(user=user or add_user(), name="test", **fields)
    token.secret = token.issue(endpoints, by="test")
    return token


def calls_on(endpoint):
    """Its tool calls, newest first."""
    return AuditRecord.objects.filter(kind="call", endpoint=endpoint.name)
