import json

import pytest

from clusters.codecs.masks.rules import Masking, MaskRule
from clusters.mask_preview import preview_masks
from tests.support.serializers import Serializers

ORDER = {"id": 1, "customer": {"email": "ada@example.org", "tier": "gold"}, "by": {"b@c.org": 1}}


@pytest.fixture(scope="module")
def orders(topics, kafka):
    """A topic whose newest record is a tombstone, and an empty one that sorts before it."""
    empty = topics.create()
    topic, confluent = topics.create(name=f"{empty}-orders"), Serializers(kafka.schema_registry)
    schema = {"title": "O", "properties": {"id": {"confluent:tags": ["PRIVATE"]}}}
    value = confluent.json(topic, schema, ORDER)
    record = {"key": "ada@example.org", "value": value, "headers": [("token", "abc")]}
    topics.produce(topic, [record, {"key": "k", "value": None}])
    return empty, topic, confluent.decoding


@pytest.fixture
def preview(cluster, orders):
    def preview(*rules, **options):
        return preview_masks(cluster.connection(), orders[2], Masking(rules), **options)

    return preview


def test_it_shows_a_masked_record_and_what_matches_nothing(preview, orders):
    fields = ("Customer.EMail", "customer.emial", "tier", "by.bcorg")
    rule = MaskRule(f"{orders[0]}*", fields, ("token", "tokn"), tags=("private", "privat"))
    [found] = preview(rule)
    assert (found.topic, found.problem) == (orders[1], "")
    assert found.hidden == ("@key", "id", "customer.email", "header token")
    assert "ada@" not in repr(found)
    assert [(each.kind, each.name, each.nearest) for each in found.unmatched] == [
        ("field", "customer.emial", "customer.email"),
        ("field", "tier", "customer.tier"),
        ("field", "by.bcorg", ""),
        ("header", "tokn", "token"),
        ("tag", "privat", "private"),
    ]


def test_a_kept_path_must_end_at_a_value(preview, orders):
    [found] = preview(MaskRule(orders[1], keep=("id", "customer", "token", "@key")))
    assert json.loads(found.message.value) == {
        "id": 1,
        "customer": "[redacted]",
        "by": "[redacted]",
    }
    assert list(map(str, found.unmatched)) == [
        "The path 'customer' keeps nothing in the newest records. The nearest is 'customer.tier'."
    ]


def test_it_says_why_there_is_no_record(preview, orders):
    empty, hidden = preview(
        *(MaskRule(topic, key=True) for topic in orders[:2]), visible=lambda _: [orders[0]]
    )
    assert "have no records" in empty.problem
    assert (hidden.problem, hidden.message) == (f"No topic matches {orders[1]!r}.", None)
