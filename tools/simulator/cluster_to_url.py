from collections.abc import Iterable, Mapping
from typing import Any

from django.conf import settings
from pydantic import model_validator

from clusters.deadline import Deadline
from clusters.errors import PolicyError, RequestError
from clusters.results import CamelOutput
from clusters.scoped.cluster import ScopedCluster
from clusters.wording import listed, quoted
from tools.arguments import Integer, TopicName, amount
from tools.context import ToolContext
from tools.declaration import read_tool
from tools.simulator.drawing.draw import DEFAULT_RECORDS, DrawOptions, draw
from tools.simulator.drawing.layout import fit_layout
from tools.simulator.links import free_play_link
from tools.simulator.schemas import CamelInput, LinkOutput, link_fields
from tools.simulator.snapshot_reader import SnapshotReader
from tools.simulator.topic_filter import TopicFilter

# Some chat tools and proxies cut a longer link.
SAFE_LINK_LENGTH = 2048
MAX_ACTIONS_LISTED = 500
CONNECTION_ARGUMENTS = (
    "tls",
    "caCert",
    "clientCert",
    "clientKey",
    "saslMechanism",
    "username",
    "password",
)


class DrawingRequest(CamelInput):
    brokers: list[str] | None = None
    """host:port of another configured cluster. Default: this endpoint's."""
    topics: list[TopicName] = []
    """Exact names. Default: all but internal topics."""
    topics_regex: str = ""
    """RE2; adds the topics that it matches anywhere."""
    timeout_seconds: Integer = amount(15, ceiling=300)
    max_records_per_partition: Integer = amount(DEFAULT_RECORDS, ceiling=100_000)
    clamp: bool = False
    """Cut to 10 brokers, 24 partitions and 6 extra topics instead of failing."""
    producers: bool = False
    """Also draw recent idempotent producers."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_connection_settings(cls, given: Any) -> Any:
        names = [n for n in CONNECTION_ARGUMENTS if isinstance(given, Mapping) and n in given]
        if names:
            raise ValueError(
                f"{listed(names)} cannot be given. TLS and SASL come from the configured cluster, "
                "so that no call can make the server read a file or send a credential elsewhere."
            )
        return given


class Name(CamelOutput):
    real: str
    simulator: str


class ClusterDrawing(LinkOutput):
    warnings: list[str] = []
    broker_names: list[Name] = []
    topic_names: list[Name] = []
    group_names: list[Name] = []


@read_tool
def cluster_to_url(context: ToolContext, arguments: DrawingRequest) -> ClusterDrawing:
    """Make a link that draws the real cluster in the Kafka playground: replicas, dead and slow
    brokers, groups and lag. Reads only metadata.

    The link holds real topic, group and client names, and opening it sends them to the
    playground's site: tell the user.
    """
    cluster = _cluster(context, arguments.brokers, [name.strip() for name in arguments.topics])
    selection = TopicFilter.of(arguments.topics, arguments.topics_regex)
    options = DrawOptions(
        selection.names, arguments.max_records_per_partition, arguments.clamp, arguments.producers
    )
    late = (
        f"The snapshot of cluster {cluster.name!r} did not finish in "
        f"{arguments.timeout_seconds} s. Raise timeoutSeconds, or check cluster_health."
    )
    reader = SnapshotReader(cluster, Deadline(arguments.timeout_seconds, late))
    overview = reader.overview(selection)
    shown = [
        topic.real.name
        for topic in fit_layout(overview, selection.names, clamp=options.clamp).topics
    ]
    layout, actions = draw(
        reader.with_details(overview, shown, producers=options.producers), options
    )
    link = free_play_link(
        settings.PLAYGROUND_URL, actions, size=layout.size, aim_below=SAFE_LINK_LENGTH
    )
    result = ClusterDrawing(
        size=layout.size,
        warnings=reader.warnings + layout.warnings,
        broker_names=_names((str(real), name) for real, name in layout.brokers.items()),
        topic_names=_names((topic.real.name, topic.size.name) for topic in layout.topics),
        group_names=_names((group.real, group.name) for group in layout.groups),
        **link_fields(link, []),
    )
    _limit_length(result)
    return result


def _cluster(context: ToolContext, brokers: list[str] | None, topics: list[str]) -> ScopedCluster:
    """An address only picks among configured clusters. It is never itself contacted."""
    if brokers is None:
        return context.here.cluster
    addresses = {address.strip().lower() for address in brokers} - {""}
    if not addresses:
        raise RequestError("brokers holds no address. Leave it out for this endpoint's cluster.")
    for access in (context.here, *context.usable_endpoints()):
        if addresses <= {address.lower() for address in access.cluster.brokers.addresses}:
            return context.reach(access.cluster.name, topics=topics).cluster
    raise PolicyError(
        f"No cluster that you may use is configured with the brokers "
        f"{listed(map(quoted, sorted(addresses)))}, and no other address is ever contacted. "
        "Leave brokers out for this endpoint's cluster."
    )


def _names(pairs: Iterable[tuple[str, str]]) -> list[Name]:
    return [Name(real=real, simulator=simulator) for real, simulator in sorted(pairs)]


def _limit_length(result: ClusterDrawing) -> None:
    if len(result.url) > SAFE_LINK_LENGTH:
        result.warnings.append(
            f"The link has {len(result.url)} characters, and some programs cut one at "
            f"{SAFE_LINK_LENGTH}. Lower maxRecordsPerPartition, or choose fewer topics."
        )
    if result.action_count > MAX_ACTIONS_LISTED:
        result.decoded_actions = [a for a in result.decoded_actions if a["kind"] != "produce"]
        result.notes.append(
            "To stay short, decodedActions leaves out the produce actions, which are in the link. "
            "validate_actions lists them all."
        )
