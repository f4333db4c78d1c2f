"""The rows of the scan table, by the topic that they search."""

from dataclasses import dataclass

from benchmarks.scans import data

RECORDS = 2_000_000
# For the rarer formats and sizes, so that the suite stays short.
FEWER_RECORDS = 1_000_000
# Two million of these would be 40 GB.
LARGE_RECORDS = 50_000


@dataclass(frozen=True)
class Search:
    name: str
    script: str
    # How many times the speed of Go with one loop is aimed at.
    goal: int
    # The same test for jq, if it is to be timed too.
    jq: str = ""


@dataclass(frozen=True)
class Topic:
    name: str
    dataset: data.Dataset
    partitions: int
    searches: tuple[Search, ...]
    records: int = RECORDS
    compression: str = "none"
    # The most records in one batch.
    batch: int = 10_000


FAILED_ORDER = "return value.status === 'FAILED' && value.customer.country === 'DE'"
FAILED_ORDER_JQ = '.status == "FAILED" and .customer.country == "DE"'
LAST_FIELD = "return value.warehouse === 'warehouse-7'"
AS_TEXT = "return JSON.stringify(value).includes('SKU-0042')"
LOW_BATTERY = "return value.online && value.battery < 5"
POPULAR = "return value.edited && value.votes > 900"
PEAK = "return value.samples.some((sample) => sample > 38.0005)"
ANY_MEMBER = "return Object.values(value).includes('4.7.1')"


def _of_orders(goal: int, jq: str = "") -> tuple[Search, ...]:
    return (
        Search("two fields", FAILED_ORDER, goal, jq),
        Search("last field", LAST_FIELD, goal),
        Search("whole, as text", AS_TEXT, goal),
    )


def _of_readings(goal: int) -> tuple[Search, ...]:
    return Search("two fields", LOW_BATTERY, goal), Search("whole", ANY_MEMBER, goal)


MAIN = Topic(
    "JSON orders",
    data.ORDERS_JSON,
    24,
    (
        *_of_orders(3, FAILED_ORDER_JQ),
        Search("key", "return key === 'customer-4242'", 5),
        Search("header", "return headers.source === 'partner'", 5),
    ),
)
TWO_FIELDS = (Search("two fields", FAILED_ORDER, 3),)
SLOW_PURCHASE = "return value.action === 'purchase' && value.millis > 1900"
OF_CLICKS = (Search("two fields", SLOW_PURCHASE, 2),)
OF_COMMENTS = (Search("two fields", POPULAR, 2), Search("whole, as text", AS_TEXT, 2))

TOPICS = (
    MAIN,
    Topic("JSON orders, 1 partition", data.ORDERS_JSON, 1, TWO_FIELDS),
    Topic("JSON orders, zstd", data.ORDERS_JSON, 24, TWO_FIELDS, compression="zstd"),
    Topic("JSON orders, 1 a batch", data.ORDERS_JSON, 24, TWO_FIELDS, RECORDS // 5, batch=1),
    Topic("JSON orders, lz4, 4 a batch", data.ORDERS_JSON, 24, TWO_FIELDS, FEWER_RECORDS, "lz4", 4),
    Topic("JSON readings", data.READINGS_JSON, 24, _of_readings(3)),
    Topic("JSON clicks", data.CLICKS_JSON, 24, (Search("two fields", SLOW_PURCHASE, 3),)),
    Topic("JSON large orders", data.LARGE_ORDERS_JSON, 24, _of_orders(3)[1:], LARGE_RECORDS),
    Topic("Avro orders", data.ORDERS_AVRO, 24, _of_orders(2)),
    Topic("Avro readings, 1 partition", data.READINGS_AVRO, 1, _of_readings(2)),
    Topic("Protobuf orders", data.ORDERS_PROTOBUF, 24, _of_orders(2)),
    Topic("Protobuf readings, 1 partition", data.READINGS_PROTOBUF, 1, _of_readings(2)),
    Topic("JSON Schema orders", data.ORDERS_JSON_SCHEMA, 24, TWO_FIELDS, FEWER_RECORDS),
    Topic("Avro clicks", data.CLICKS_AVRO, 24, OF_CLICKS),
    Topic("Avro large orders", data.LARGE_ORDERS_AVRO, 24, _of_orders(2)[1:2], LARGE_RECORDS),
    Topic("Avro recursive comments", data.COMMENTS_AVRO, 24, OF_COMMENTS, FEWER_RECORDS),
    Topic("Avro floats", data.WAVES_AVRO, 24, (Search("all 24", PEAK, 2),), FEWER_RECORDS),
    Topic("Protobuf clicks", data.CLICKS_PROTOBUF, 24, OF_CLICKS),
    Topic(
        "Protobuf large orders",
        data.LARGE_ORDERS_PROTOBUF,
        24,
        _of_orders(2)[1:2],
        LARGE_RECORDS // 2,
    ),
    Topic("MessagePack orders", data.ORDERS_MSGPACK, 24, _of_orders(2)[::2], FEWER_RECORDS),
    Topic("Text", data.CLICKS_TEXT, 24, (Search("substring", "return value.includes('/42 ')", 2),)),
    Topic(
        "Binary",
        data.PACKETS_BINARY,
        24,
        (Search("two bytes", "return value[2] === 7 && value[9] > 200", 2),),
    ),
)
