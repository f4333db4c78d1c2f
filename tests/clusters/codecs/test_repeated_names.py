import json

import pytest

from clusters.codecs.masked_projection import masked_part
from clusters.codecs.masks.rules import MaskRule
from tests.support.payloads import batch, decoder, message

TWICE = '{"ssn":"123456","ssn":null}'


@pytest.mark.parametrize(
    "members",
    [
        '"ssn":"123456","ssn":null',
        '"ssn":null,"ssn":123456,"ssn":"other"',
        '"ssn":"123456","\\u0073sn" :null,"at":"\\u003a"',
        '"card":{"pin":"123456"},"card":null',
        f'"payload":{json.dumps(TWICE)}',
    ],
)
def test_a_replaced_value_is_hidden_where_the_record_repeats_it(members):
    topic = decoder(masks=[MaskRule("t", ("ssn", "card.pin"))])
    record = message(f'{{{members},"note":"no123456","kept":"PAID"}}'.encode(), b"123456")
    decoded = topic.decode(record)
    assert "123456" not in decoded.key.text() + decoded.value.text()
    assert decoded.value.document["kept"] == "PAID"
    records = batch([message(b'{"note":"fine"}'), record])
    for part in ("key", "value"):
        shown = b"".join(bytes(rows) for _, rows in masked_part(topic, part, None, records).pieces)
        assert b"123456" not in shown
