from django.conf import settings

from clusters.results import Output
from tools.context import ToolContext
from tools.declaration import NoArguments, read_tool

NOTE = "read_only is this server's policy. Kafka's own ACLs apply as well."
SCOPE_NOTE = (
    "What the scope does not name is hidden from you. write includes read, and deny wins. "
    "Internal and state topics match only by their whole name. Groups, subjects and connectors "
    "that it leaves out can be read as far as they belong to readable topics."
)


class SaslOption(Output):
    mechanism: str
    user: str = ""
    client_id: str = ""


class TopicFormats(Output):
    topic: str
    key: str = ""
    value: str = ""


class Mask(Output):
    topic: str
    fields: list[str] = []
    keep: list[str] = []
    tags: list[str] = []
    headers: list[str] = []
    key: bool = False
    action: str


class ServerConfig(Output):
    endpoint: str
    path: str
    description: str = ""
    cluster: str
    brokers: list[str]
    authentication: str
    principal: str = ""
    sasl_user: str = ""
    sasl_options: list[SaslOption] = []
    tls: bool
    read_only: bool
    approval_required: bool
    user: str = ""
    output_dir: str
    config_file: str = ""
    http_address: str = ""
    schema_registry: list[str] = []
    topic_formats: list[TopicFormats] = []
    scope: dict[str, dict[str, list[str]]] = {}
    masking: list[Mask] = []
    tools: list[str]
    note: str


@read_tool
def server_config(context: ToolContext, _: NoArguments) -> ServerConfig:
    """Show this endpoint's cluster, policy (read-only, approval, scope, masking) and tools, and
    who you are. Sends nothing to Kafka. Call it before planning a write.
    """
    here = context.here
    cluster = here.cluster.brokers.public_settings()
    cluster["masking"] = [Mask.model_validate(r, from_attributes=True) for r in cluster["masking"]]
    rules = here.cluster.scope.rules
    return ServerConfig(
        endpoint=here.endpoint,
        path=here.path,
        description=here.description,
        cluster=here.cluster.name,
        read_only=here.read_only,
        approval_required=here.approval,
        user=context.caller.user,
        output_dir=str(settings.OUTPUT_DIR),
        config_file=here.config_file,
        http_address="" if context.caller.local else f"{settings.HTTP_HOST}:{settings.HTTP_PORT}",
        tools=sorted(here.tools),
        scope=rules.config if rules else {},
        note=f"{NOTE} {SCOPE_NOTE}" if rules else NOTE,
        **cluster,
    )
