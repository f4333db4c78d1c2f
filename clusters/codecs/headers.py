"""Header values: text, the numbers that Spring writes as bytes, or bytes."""

from clusters.codecs.decoded import Header

# Dead-letter and retry headers that hold a big-endian number, and its possible sizes.
NUMERIC_HEADERS = {
    **{
        f"{prefix}-original-{name}": (size,)
        for prefix in ("kafka_dlt", "x")
        for name, size in (("partition", 4), ("offset", 8), ("timestamp", 8))
    },
    "kafka_original-partition": (4,),
    "kafka_original-offset": (8,),
    "kafka_original-timestamp": (8,),
    "kafka_deliveryAttempt": (4,),
    "retry_topic-attempts": (1, 4),
    "retry_topic-original-timestamp": (6,),
    "retry_topic-backoff-timestamp": (6,),
}


def decode_header(name: str, value: bytes | None) -> Header:
    if value is None:
        return Header(name, None, "null")
    # Other frameworks use the same names for digits.
    if name in NUMERIC_HEADERS and len(value) in NUMERIC_HEADERS[name] and not value.isdigit():
        return Header(name, str(int.from_bytes(value, signed=True)), f"int{len(value) * 8}")
    try:
        return Header(name, value.decode(), "utf8")
    except UnicodeDecodeError:
        return Header(name, value, "base64")
