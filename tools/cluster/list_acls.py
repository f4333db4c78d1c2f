from dataclasses import asdict

from clusters.errors import RequestError
from clusters.kafka import acls
from clusters.results import Output
from tools.arguments import Input, Integer, amount
from tools.context import ToolContext
from tools.cutting import cut_notice
from tools.declaration import read_tool

EVERYONE = "User:*"


class AclQuery(Input):
    principal: str = ""
    """With its type, as in User:billing."""
    resource_type: str = ""
    """topic, group, cluster, transactional_id or delegation_token."""
    resource_name: str = ""
    """Needs resource_type. Also finds covering prefixes and *."""
    limit: Integer = amount(200, ceiling=100_000)


class AclEntry(Output):
    principal: str
    host: str
    resource_type: str
    resource_name: str
    pattern_type: str
    operation: str
    permission: str


class AclList(Output):
    acls: list[AclEntry]
    count: int
    warnings: list[str] = []


@read_tool
def list_acls(context: ToolContext, query: AclQuery) -> AclList:
    """List the Kafka ACLs that match every filter given. Use it to explain
    TOPIC_AUTHORIZATION_FAILED or GROUP_AUTHORIZATION_FAILED. A deny beats any allow; super users
    need no ACL.
    """
    resource_type = query.resource_type.strip().lower()
    if resource_type and resource_type not in acls.RESOURCE_TYPES.values():
        raise RequestError(
            f"resource_type must be one of {', '.join(acls.RESOURCE_TYPES.values())}."
        )
    if query.resource_name and not resource_type:
        raise RequestError("resource_name needs resource_type, such as topic or group.")
    if len(query.resource_name.encode()) >= 2**15:
        raise RequestError("resource_name is longer than Kafka's limit of 32767 bytes.")

    cluster = context.here.cluster
    found = cluster.brokers.acls(resource_type, query.resource_name)
    matches = [acl for acl in found if query.principal in ("", acl.principal)]
    hint = "For the rest, narrow by principal or resource, or raise limit."
    warnings = cut_notice("acls", len(matches), query.limit, hint)
    if cluster.scope.limited and not (query.resource_name and resource_type in ("topic", "group")):
        warnings.append(
            "Only entries that bear on this endpoint's scope are listed, so a principal may have "
            "more. A topic's or group's resource_name finds all of its entries."
        )
    if query.principal and ":" not in query.principal:
        warnings.append("A principal includes its type, as in User:billing.")
    shared = sum(acl.principal == EVERYONE for acl in found)
    if shared and query.principal not in ("", EVERYONE):
        warnings.append(
            f"{shared} more entries are for {EVERYONE} and so apply to this principal too. "
            "List them with that as the principal."
        )
    return AclList(
        acls=[AclEntry(**asdict(acl)) for acl in matches[: query.limit]],
        count=len(matches),
        warnings=warnings,
    )
