"""Made-up shop orders for the demo, the same on every run."""

import random
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

TOPIC = "orders"
COUNT = 300_000
PARTITIONS = 6
SPAN = timedelta(days=3)

# The one order with a quantity above 99, for the demo's first search to find.
ODD_ORDER = 123_456

PRODUCTS = {
    "KETTLE-1L": 3490,
    "MUG-BLUE": 890,
    "GRINDER-M2": 7900,
    "BEANS-1KG": 2150,
    "FILTER-100": 420,
    "SCALE-USB": 2590,
}
PLACES = [("DE", "Leipzig"), ("FR", "Lyon"), ("NL", "Utrecht"), ("ES", "Málaga"), ("PL", "Łódź")]
STATUSES = ["created"] * 3 + ["paid"] * 8 + ["shipped"] * 8 + ["cancelled"]


def write_orders(brokers: str) -> None:
    settings: dict[str, Any] = {"bootstrap.servers": brokers, "log_level": 0}
    admin = AdminClient(settings)
    admin.create_topics([NewTopic(TOPIC, PARTITIONS)])[TOPIC].result()
    room = {"queue.buffering.max.messages": COUNT, "linger.ms": 100, "compression.type": "lz4"}
    producer = Producer(
        settings | room | {"partitioner": "murmur2_random", "enable.idempotence": True}
    )
    chance, began = random.Random(0), datetime.now(UTC) - SPAN
    for number in range(COUNT):
        placed_at = began + SPAN * (number / COUNT)
        order = _order(number, placed_at, chance)
        producer.produce(
            TOPIC,
            msgspec.json.encode(order),
            order["order_id"],
            timestamp=int(placed_at.timestamp() * 1000),
            headers={"source": order["channel"]},
        )
    producer.flush()


def _order(number: int, placed_at: datetime, chance: random.Random) -> dict[str, Any]:
    skus = chance.sample(list(PRODUCTS), chance.randint(1, 3))
    quantities = {sku: 1000 if number == ODD_ORDER else chance.randint(1, 4) for sku in skus}
    country, city = chance.choice(PLACES)
    customer = chance.randrange(40_000)
    return {
        "order_id": f"ord-{number:07}",
        "status": chance.choice(STATUSES),
        "channel": chance.choice(["web", "app", "store"]),
        "customer": {"id": customer, "email": f"customer{customer}@example.com"},
        "items": [
            {"sku": sku, "quantity": quantity, "price_cents": PRODUCTS[sku]}
            for sku, quantity in quantities.items()
        ],
        "total_cents": sum(PRODUCTS[sku] * quantity for sku, quantity in quantities.items()),
        "currency": "EUR",
        "shipping": {"country": country, "city": city},
        "placed_at": placed_at,
    }
