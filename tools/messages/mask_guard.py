"""Keeps a copy from moving a record out from under its mask."""

from clusters.codecs.decoder import decoder_for
from clusters.codecs.masks.rules import Masking
from clusters.errors import PolicyError
from clusters.kafka.records import Record
from tools.context import Access, ToolContext


def check_stays_masked(
    context: ToolContext,
    source_topic: str,
    destination: Access,
    destination_topic: str,
    record: Record,
    *,
    foreign_schema: bool,
    translated: bool,
) -> None:
    """The copy must be decoded into the same fields, and be hidden as well by every route."""
    source = context.here
    if decoder_for(source.decoding, source.masking, source_topic).hides_credentials(record):
        raise PolicyError(
            f"This record of topic {source_topic!r} holds another system's credentials or a masked "
            "trace, which a copy would give to every reader of the destination."
        )
    mask = source.masking.for_topic(source_topic)
    if mask is None:
        return
    refusal = f"Topic {source_topic!r} is masked, and the copy would not be"
    for access in context.usable_endpoints():
        shows_the_original = access.cluster.id == source.cluster.id and not mask.is_kept_by(
            access.masking.for_topic(source_topic)
        )
        if access.cluster.id != destination.cluster.id or shows_the_original:
            continue
        if not mask.is_kept_by(access.masking.for_topic(destination_topic)):
            raise PolicyError(
                f"{refusal}: the endpoint {access.endpoint} needs masking rules for "
                f"{destination_topic!r} that hide at least as much."
            )

    alike = source.decoding.formats_of(source_topic) == destination.decoding.formats_of(
        destination_topic
    )
    if foreign_schema:
        alike = alike and translated
    else:
        # Within one registry, too, an id can mean another schema in another topic's context.
        alike = alike and _read(source, source_topic, record) == _read(
            destination, destination_topic, record
        )
    if not alike:
        raise PolicyError(
            f"{refusal}: the destination would decode it with another format or schema. Give both "
            "topics the same format, and set translate_schema between registries."
        )


def _read(access: Access, topic: str, record: Record) -> list[tuple[str, str]]:
    decoded = decoder_for(access.decoding, Masking(), topic).decode(record)
    return [(part.format, part.text()) for part in (decoded.key, decoded.value)]
