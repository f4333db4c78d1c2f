"""Access control lists."""

from dataclasses import dataclass

from clusters.connection import Connection
from clusters.kafka.client.requests import protocol, send_read
from clusters.kafka.client.responses import RequiredPermission


def _numbered(first: int, names: str) -> dict[int, str]:
    return dict(enumerate(names.split(), first))


RESOURCE_TYPES = _numbered(2, "topic group cluster transactional_id delegation_token user")
_PATTERN_TYPES = _numbered(3, "literal prefixed")
_PERMISSIONS = _numbered(2, "deny allow")
_OPERATIONS = _numbered(
    2,
    "all read write create delete alter describe cluster_action describe_configs alter_configs "
    "idempotent_write create_tokens describe_tokens two_phase_commit",
)
_ANY, _MATCH = 1, 2


@dataclass(frozen=True, order=True)
class Acl:
    principal: str
    resource_type: str
    resource_name: str
    pattern_type: str
    operation: str
    permission: str
    host: str


def list_acls(
    connection: Connection, resource_type: str = "", resource_name: str = ""
) -> list[Acl]:
    """Sorted. A name selects its own entries, every prefix that covers it, and `*`."""
    codes = {name: code for code, name in RESOURCE_TYPES.items()}
    request = protocol().DescribeAclsRequest(
        resource_type_filter=codes[resource_type] if resource_type else _ANY,
        resource_name_filter=resource_name or None,
        pattern_type_filter=_MATCH if resource_name else _ANY,
        principal_filter=None,
        host_filter=None,
        operation=_ANY,
        permission_type=_ANY,
    )
    reply = send_read(connection, request, RequiredPermission("DESCRIBE"))
    return sorted(
        {
            Acl(
                principal=entry.principal,
                resource_type=RESOURCE_TYPES.get(resource.resource_type, "unknown"),
                resource_name=resource.resource_name,
                pattern_type=_PATTERN_TYPES.get(resource.pattern_type, "unknown"),
                operation=_OPERATIONS.get(entry.operation, "unknown"),
                permission=_PERMISSIONS.get(entry.permission_type, "unknown"),
                host=entry.host,
            )
            for resource in reply.resources
            for entry in resource.acls
        }
    )
