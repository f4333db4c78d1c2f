"""The one check of who may use which endpoint, read afresh from the database for each request."""

from functools import lru_cache
from uuid import UUID

from django.conf import settings
from django.contrib.auth.models import User
from django.utils.crypto import salted_hmac

from clusters.codecs.masks.rules import Masking
from clusters.codecs.settings import Decoding
from clusters.connection import Connection
from clusters.errors import PolicyError
from clusters.models import Cluster
from clusters.scoped.cluster import ScopedCluster
from clusters.scoped.rules import ScopeRules
from clusters.scoped.scope import Scope
from endpoints.catalogue import all_tools, writes_own_cluster
from endpoints.models import AccessToken, Endpoint
from endpoints.models.endpoint import get_or_none
from endpoints.tool_list import offered_tools
from tools.context import Access, Caller

_endpoints = Endpoint.objects.select_related("cluster__limits")


def endpoint_at(path: str) -> Endpoint | None:
    if not path.startswith(settings.BASE_PATH):
        return None
    return get_or_none(_endpoints, path=path.removeprefix(settings.BASE_PATH))


def check_token(token: AccessToken | None, endpoint: Endpoint) -> None:
    if token and token.state != "active":
        raise PolicyError(f"The token is {token.state}.")
    if endpoint.auth == Endpoint.Auth.NONE:
        return
    if token is None:
        raise PolicyError("This endpoint needs a token: send Authorization: Bearer <token>.")
    if not token.allows(endpoint):
        raise PolicyError(f"The token is not valid for the endpoint {endpoint.name}.")


def check_person(user: User, endpoint: Endpoint) -> None:
    """A logged-in user may use the endpoints that they have a token or a grant for."""
    tokens = (token for token in user.access_tokens.all() if token.state == "active")
    if not (
        endpoint.auth == Endpoint.Auth.NONE
        or Endpoint.objects.granted_to(user).contains(endpoint)
        or any(token.allows(endpoint) for token in tokens)
    ):
        raise PolicyError(
            f"You no longer have a token or a grant for the endpoint {endpoint.name}."
        )


def authorize(caller: Caller, endpoint_id: int | None) -> Access:
    """Check a caller who was identified earlier: over stdio, in a job or in an approval."""
    endpoint = get_or_none(_endpoints, pk=endpoint_id)
    if endpoint is None:
        raise PolicyError("The endpoint no longer exists.")
    if not caller.local:
        check_token(_token_of(caller), endpoint)
    return access_to(endpoint)


def check_tool(access: Access, name: str) -> None:
    if name in access.tools:
        return
    if access.read_only and writes_own_cluster(all_tools()[name]):
        raise PolicyError(f"The endpoint {access.endpoint} is read-only, so it has no {name}.")
    raise PolicyError(f"{name} is switched off on the endpoint {access.endpoint}.")


def usable_endpoints(caller: Caller) -> list[Access]:
    token = _token_of(caller)
    allowed = set(token.allowed_endpoints() if token and token.state == "active" else ())
    return [
        access_to(endpoint)
        for endpoint in _endpoints.all()
        if caller.local or endpoint.auth == Endpoint.Auth.NONE or endpoint in allowed
    ]


def strictest(endpoints: list[Access]) -> Access:
    """Among equally strict ones, one that sees the whole cluster."""

    def rank(access: Access) -> tuple[int, ...]:
        whole = not access.cluster.scope.limited
        return access.approval, access.masking_rules, access.read_only, whole

    return max(endpoints, key=rank)


def access_to(endpoint: Endpoint) -> Access:
    connection, decoding = _cluster_settings(endpoint.cluster, endpoint.cluster.revision)
    switched_off, masking, rules = _endpoint_settings(
        endpoint, endpoint.revision, endpoint.cluster.revision
    )
    scope = Scope(rules, connection.name)
    return Access(
        endpoint=endpoint.name,
        endpoint_id=endpoint.pk,
        path=endpoint.full_path,
        description=endpoint.description,
        config_file=endpoint.config_file,
        read_only=endpoint.only_reads,
        approval=endpoint.approval,
        exports=endpoint.exports,
        tools=offered_tools(read_only=endpoint.only_reads, switched_off=switched_off),
        cluster=ScopedCluster(endpoint.cluster_id, connection, decoding, masking, scope),
        masking_rules=len(masking.rules),
    )


@lru_cache(maxsize=256)
def _cluster_settings(cluster: Cluster, _revision: UUID) -> tuple[Connection, Decoding]:
    return cluster.connection(), cluster.decoding()


@lru_cache(maxsize=1024)
def _endpoint_settings(
    endpoint: Endpoint, *_revisions: UUID
) -> tuple[set[str], Masking, ScopeRules | None]:
    rules = tuple(rule.rule() for rule in endpoint.masking_rules.all())
    hash_key = salted_hmac("kafkamcp.masking", "", algorithm="sha256").digest()
    masking = Masking(rules, hash_key) if rules else Masking()
    return endpoint.switched_off(), masking, endpoint.scope_rules()


def _token_of(caller: Caller) -> AccessToken | None:
    if caller.token_id is None:
        return None
    token = AccessToken.with_id(caller.token_id)
    if token is None:
        raise PolicyError("The token has been deleted.")
    return token
