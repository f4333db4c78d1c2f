from collections import defaultdict

from django.conf import settings

from clusters.codecs.settings import Decoding
from clusters.results import Output
from tools.context import ToolContext
from tools.declaration import NoArguments, read_tool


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
    masking: list[Mask] = []
    tools: list[str]
    note: str


@read_tool
def server_config(context: ToolContext, _: NoArguments) -> ServerConfig:
    """Show this endpoint's cluster, policy (read-only, approval, masking) and tools, and who you
    are. Sends nothing to Kafka. Call it before planning a write.
    """
    here, connection = context.here, context.here.connection
    sasl = [
        SaslOption(mechanism=one.mechanism, user=one.user, client_id=one.client_id)
        for one in connection.sasl
    ]
    without_sasl = "mtls" if connection.tls and connection.tls.certificate else "none"
    return ServerConfig(
        endpoint=here.endpoint,
        path=here.path,
        description=here.description,
        cluster=here.cluster.name,
        brokers=list(connection.brokers),
        authentication=sasl[0].mechanism if sasl else without_sasl,
        principal=connection.principal,
        sasl_user=sasl[0].user if sasl else "",
        sasl_options=sasl,
        tls=connection.tls is not None,
        read_only=here.read_only,
        approval_required=here.approval,
        user=context.caller.user,
        output_dir=str(settings.OUTPUT_DIR),
        config_file=here.config_file,
        http_address="" if context.caller.local else f"{settings.HTTP_HOST}:{settings.HTTP_PORT}",
        schema_registry=list(here.decoding.registry.urls) if here.decoding.registry else [],
        topic_formats=_topic_formats(here.decoding),
        masking=[Mask.model_validate(rule, from_attributes=True) for rule in here.masking.rules],
        tools=sorted(here.tools),
        note="read_only is this server's policy. Kafka's own ACLs apply as well.",
    )


def _topic_formats(decoding: Decoding) -> list[TopicFormats]:
    parts: dict[str, dict[str, str]] = defaultdict(dict)
    for rule in decoding.formats:
        parts[rule.topic][rule.part] = rule.format
    return [TopicFormats(topic=topic, **parts[topic]) for topic in sorted(parts)]
