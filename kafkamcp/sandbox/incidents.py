"""The demo's live incidents: a poison message, a hung transaction, a slow group, a healthy one."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from clusters.codecs.decoder import decoder_for
from clusters.codecs.formats import registered_schema
from clusters.codecs.framing import id_prefix
from clusters.codecs.masks.rules import Masking
from clusters.codecs.settings import Decoding
from clusters.registry.client import registry_for
from clusters.registry.schemas import StoredSchema
from clusters.registry.settings import RegistrySettings
from kafkamcp.sandbox.workload import ProduceArguments, Workload

PAYMENT = {
    "type": "record",
    "name": "Payment",
    "namespace": "shop",
    "fields": [
        {"name": "order_id", "type": "string"},
        {"name": "amount_cents", "type": "long"},
        {"name": "currency", "type": "string"},
    ],
}
SHIPMENT = """
syntax = "proto3";
package shop;
message Shipment { string order_id = 1; string carrier = 2; int32 weight_grams = 3; }
"""
POISON_PARTITION, POISON_OFFSET = 1, 42
PARTITIONS = 3


@dataclass(frozen=True)
class Incident:
    group: str
    topic: str
    # What `diagnose` calls it.
    cause: str


@dataclass(frozen=True)
class Incidents:
    poison: Incident
    hung: Incident
    slow: Incident
    healthy: Incident

    def __iter__(self) -> Iterator[Incident]:
        return iter((self.poison, self.hung, self.slow, self.healthy))


@contextmanager
def running_incidents(brokers: str, schema_registry: str, prefix: str = "") -> Iterator[Incidents]:
    """Keeps them all going until the block ends. `prefix` goes before every name."""
    incidents = Incidents(
        poison=Incident(f"{prefix}billing", f"{prefix}payments", "stuck_partition"),
        hung=Incident(f"{prefix}accounting", f"{prefix}ledger", "open_transaction"),
        slow=Incident(f"{prefix}tracking", f"{prefix}shipments", "too_slow"),
        healthy=Incident(f"{prefix}search-indexer", f"{prefix}orders", "healthy"),
    )
    registry = RegistrySettings((schema_registry,))
    with Workload(brokers) as workload:
        workload.create_topics({incident.topic: PARTITIONS for incident in incidents})
        _poison_message(workload, incidents.poison, registry)
        _slow_group(workload, incidents.slow, registry)
        _healthy_group(workload, incidents.healthy)
        _hung_transaction(workload, incidents.hung, f"{prefix}ledger-writer-1")
        yield incidents


def _poison_message(workload: Workload, incident: Incident, registry: RegistrySettings) -> None:
    encode = _encoder(registry, incident.topic, "avro", json.dumps(PAYMENT))

    def payment(number: int) -> ProduceArguments:
        fields = {"amount_cents": _amount(number), "currency": ("EUR", "USD")[number % 2]}
        return _entry(number, encode, fields)

    lead_up = [payment(number) for number in range((POISON_OFFSET + 1) * PARTITIONS)]
    poison = lead_up[POISON_OFFSET * PARTITIONS + POISON_PARTITION]
    poison["value"] = poison["value"][:-5]
    workload.produce(incident.topic, lead_up)
    workload.traffic(incident.topic, 6, lambda number: payment(len(lead_up) + number))
    decoder = decoder_for(Decoding(registry), Masking(), incident.topic)
    workload.reader(
        incident.group,
        incident.topic,
        client_id="billing-1",
        fails_on=lambda message: bool(decoder.value(message.value()).error),
    )


def _slow_group(workload: Workload, incident: Incident, registry: RegistrySettings) -> None:
    encode = _encoder(registry, incident.topic, "protobuf", SHIPMENT)

    def shipment(number: int) -> ProduceArguments:
        carrier = ("post", "courier", "freight", "pickup")[number % 4]
        return _entry(number, encode, {"carrier": carrier, "weight_grams": _amount(number)})

    workload.traffic(incident.topic, 22, shipment)
    workload.reader(incident.group, incident.topic, client_id="tracking-1", per_second=9)


def _healthy_group(workload: Workload, incident: Incident) -> None:
    def order(number: int) -> ProduceArguments:
        status = "cancelled" if number % 17 == 0 else "placed"
        customer = {"id": number % 97, "email": f"customer{number % 97}@example.com"}
        fields = {"status": status, "total_cents": _amount(number), "customer": customer}
        return _entry(number, str.encode, fields)

    workload.traffic(incident.topic, 10, order)
    workload.reader(
        incident.group,
        incident.topic,
        client_id="search-indexer-1",
        settings={"group.protocol": "consumer"},
    )


def _hung_transaction(workload: Workload, incident: Incident, transactional_id: str) -> None:
    def posting(number: int) -> ProduceArguments:
        return _entry(number, str.encode, {"account": "sales", "cents": _amount(number)})

    workload.produce(incident.topic, map(posting, range(30)))
    workload.hang(transactional_id, incident.topic, [posting(number) for number in range(30, 33)])
    workload.traffic(incident.topic, 3, lambda number: posting(33 + number))
    workload.reader(incident.group, incident.topic, client_id="accounting-1")


def _encoder(
    settings: RegistrySettings, topic: str, kind: str, text: str
) -> Callable[[str], bytes]:
    registry, subject = registry_for(settings), f"{topic}-value"
    schema = registry.register(subject, StoredSchema(kind, text, ()))
    codec, indexes = registered_schema(registry, schema.id, subject).codec_named("")
    return lambda document: id_prefix(schema.id) + indexes + codec.write(document).data


def _entry(number: int, encode: Callable[[str], bytes], fields: dict[str, Any]) -> ProduceArguments:
    order_id = f"order-{10_000 + number}"
    value = encode(json.dumps({"order_id": order_id, **fields}))
    return {"key": order_id, "value": value, "partition": number % PARTITIONS}


def _amount(number: int) -> int:
    return 199 + number * 7919 % 25_000
