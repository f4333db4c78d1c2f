import base64
import random
import string
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clusters.errors import RequestError
from tools.simulator import links
from tools.simulator.grammar.action_kinds import BY_CODE, KINDS
from tools.simulator.grammar.action_log import MAX_ENTRIES_READ, read_log, write_log
from tools.simulator.grammar.compression import BASE64URL, MAX_LOG_BYTES, compress, expand
from tools.simulator.grammar.value_types import RESERVED
from tools.simulator.links import actions_parameter, free_play_link
from tools.simulator.schemas import ActionInput

BASE = "https://playground.test/"
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)

ids = st.text(st.characters(codec="utf-8", exclude_characters=RESERVED), min_size=1, max_size=4)
id_lists = st.lists(ids, min_size=1, max_size=3)
counts = st.integers(0, 2**63 - 1)
tricky = st.text("~,:@.=|%+&#tcsv-_ é😀\n", max_size=8)
yes = st.just(True)


def action(kind, optional=None, **fields):
    always = {"kind": st.just(kind), "at": st.integers(0, 5)}
    return st.fixed_dictionaries(always | fields, optional=optional)


def config(path, **fields):
    return action("config_change", path=ids.map(path.format), **fields)


group_settings = st.fixed_dictionaries(
    {"region": tricky},
    optional={"autoCommit": st.booleans(), "pollMs": st.integers(-5, 5), "principal": tricky},
)
record = {"producerId": ids, "topic": ids}
actions = st.one_of(
    action("kill_broker", {"graceful": yes}, brokerId=ids),
    action("restart_broker", brokerId=ids),
    action("add_broker", {"rack": ids}, brokerId=ids),
    action("remove_broker", brokerId=ids),
    action("add_producer", {"topic": ids}, producerId=ids),
    action("remove_producer", producerId=ids),
    action("produce", {"key": tricky}, **record),
    action("produce", {"key": tricky.filter(bool)}, value=tricky, **record),
    action("produce", {"key": tricky.filter(bool)}, tombstone=yes, **record),
    action(
        "add_group",
        {
            "autoOffsetReset": st.sampled_from(["earliest", "latest", "none"]),
            "settings": group_settings,
        },
        groupId=ids,
        topics=st.lists(id_lists.map(".".join), min_size=1, max_size=3),
    ),
    action("remove_group", groupId=ids),
    action("add_consumer", groupId=ids, memberId=ids),
    action("add_share_group", {"members": id_lists}, groupId=ids, topic=ids),
    config("producers.{}.config.keyValue", value=st.text(",.=%é ")),
    config("topics.{}.cleanupPolicy", value=st.just("compact,delete")),
    config("topics.{}.retentionMs", clear=yes),
    config("group.{}.consumer.pollMs", value=st.integers(-9, 9).map(str)),
    action("reassign_partition", topic=ids, partition=counts, replicas=id_lists),
    action("change_replication_factor", topic=ids, targetReplicationFactor=counts),
    action("set_replica_speed", brokerId=ids, slow=st.booleans()),
    action("tier_offload", topic=ids, partition=counts, toOffset=counts),
    action("elect_preferred_leaders", {"topic": ids.filter(lambda topic: topic != "*")}),
)

fragments = st.sampled_from(
    [*":::,@~.=", "", "a", "g", "t", "e", "v=", "0", "-1", "9" * 30, "~-", "rack=", "pollMs=", "*"]
)
payloads = st.lists(fragments | st.just("consumer.pollMs:"), max_size=9).map("".join)
near_entries = st.builds("{}:{}@1".format, st.sampled_from(sorted(BY_CODE)), payloads)
near_logs = st.lists(near_entries | st.text(max_size=6), max_size=8).map(",".join)


@seeded
@given(st.lists(actions, min_size=1, max_size=12), st.sampled_from([None, 0]))
def test_any_actions_come_back_from_their_link_in_stable_time_order(written, aim_below):
    link = free_play_link(BASE, written, size="", aim_below=aim_below)

    reading = read_log(expand(actions_parameter(link.url)))

    assert reading.actions == sorted(written, key=lambda action: action["at"])
    assert reading.dropped == []
    assert link.compressed == (aim_below is not None)


@settings(seeded, max_examples=500)
@given(near_logs)
def test_the_reader_accounts_for_every_entry_and_what_it_keeps_is_stable(plain):
    reading = read_log(plain)

    assert len(reading.actions) + len(reading.dropped) == plain.count(",") + 1
    for kept in reading.actions:
        try:
            rewritten = write_log([kept])
        except RequestError:
            continue
        assert read_log(rewritten).actions == [kept]


@settings(seeded, max_examples=500)
@given(st.text(BASE64URL) | st.text())
def test_any_compressed_value_expands_or_gets_a_clear_error(packed):
    try:
        assert isinstance(expand(f"~1{packed}").encode(), bytes)
    except RequestError as error:
        assert "~1" in str(error)


def test_the_input_schema_has_exactly_the_fields_of_the_kinds():
    fields = {field for kind in KINDS for field in kind.fields} - {"settings"}
    assert set(ActionInput.model_json_schema()["properties"]) == {"kind", "at", *fields}


def test_a_link_that_would_not_read_back_is_withheld(monkeypatch):
    monkeypatch.setattr(links, "write_log", lambda actions: "K:another@1")
    with pytest.raises(RequestError, match="did not decode back"):
        free_play_link(BASE, [{"kind": "kill_broker", "at": 1, "brokerId": "one"}], size="")


@pytest.mark.parametrize(("length", "compressed"), [(1500, False), (1501, True)])
def test_a_log_is_compressed_only_past_1500_bytes(length, compressed):
    broker = "é" * 700 + "b" * (length - 1404)
    link = free_play_link(BASE, [{"kind": "kill_broker", "at": 1, "brokerId": broker}], size="")
    assert (link.plain_length, link.compressed) == (length, compressed)


def test_a_log_that_compression_would_lengthen_stays_plain():
    noise = "".join(random.Random(1).choices(string.printable, k=1600))
    produce = {"kind": "produce", "at": 1, "producerId": "p", "topic": "t", "value": noise}
    link = free_play_link(BASE, [produce], size="")
    assert link.plain_length > 1500
    assert not link.compressed


def lz_string(codes):
    """Pack (number, width) pairs as LZ-String does."""
    bits = "".join(f"{number:0{width}b}"[::-1] for number, width in codes)
    return "~1" + "".join(
        BASE64URL[int(bits[at : at + 6].ljust(6, "0"), 2)] for at in range(0, len(bits), 6)
    )


def test_lz_string_joins_the_two_halves_of_an_emoji():
    assert expand(lz_string([(1, 2), (0xD83D, 16), (1, 3), (0xDE00, 16), (2, 3)])) == "😀"


def test_expansion_stops_at_4_mib_in_both_layouts():
    assert len(expand(compress("K" * MAX_LOG_BYTES))) == MAX_LOG_BYTES
    ever_longer_runs = [(code, code.bit_length()) for code in range(4, 60_000)]
    for bomb in (
        compress("K" * (MAX_LOG_BYTES + 1)),
        lz_string([(0, 2), (75, 8), *ever_longer_runs]),
    ):
        with pytest.raises(RequestError, match="4 MiB"):
            expand(bomb)


def test_a_deflate_stream_that_is_cut_short_is_not_half_read():
    packed = compress(",".join(f"K:broker-{n}@{n}" for n in range(200)))
    with pytest.raises(RequestError, match="cut short"):
        expand(packed[:-20])


def test_padded_deflate_that_starts_with_no_code_is_still_read():
    packed = base64.urlsafe_b64encode(zlib.compress(b"k:1@1", wbits=-15)).decode()
    assert packed.endswith("=")
    assert expand(f"~1{packed}") == "k:1@1"


def test_the_cap_keeps_the_earliest_actions_not_the_first():
    reading = read_log(",".join(f"K:b@{at}" for at in range(2003, 0, -1)))
    assert (reading.actions[0]["at"], reading.actions[-1]["at"], reading.past_cap) == (1, 2000, 3)


def test_a_flood_of_entries_is_refused_unread():
    with pytest.raises(RequestError, match=f"At most {MAX_ENTRIES_READ}"):
        read_log("," * MAX_ENTRIES_READ)


@pytest.mark.parametrize(
    ("entry", "fields"),
    [
        ("R:a:b@-5", {"at": -5, "brokerId": "a:b"}),
        ("P:p:t:@1", {"key": ""}),
        ("P:p:t::v=@1", {"value": ""}),
        ("P:p:t:~x:v=a@b~s@1", {"key": "~x", "value": "a@b~s"}),
        ("RA:t:-1:b@1", {"partition": -1}),
        ("C:topics.a:b.c.partitions:3@1", {"path": "topics.a:b.c.partitions"}),
        ("EL:orders@9223372036854775807", {"topic": "orders"}),
    ],
)
def test_the_reader_is_as_lenient_as_the_playground(entry, fields):
    [kept] = read_log(entry).actions
    assert fields.items() <= kept.items()


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        ("K:b:@1", "graceful"),
        ("K:b:g:x@1", "brokerId[:graceful]"),
        ("k:b@1", "unknown code 'k'"),
        (" K:b@1", "unknown code ' K'"),
        ("K:b@9223372036854775808", "64-bit"),
        ("K:b@\N{ARABIC-INDIC DIGIT ONE}", "64-bit"),
        ("K:b@" + "9" * 5000, "64-bit"),
        ("P:p:t:k:@1", "t or v="),
        ("AB:b:@1", "rack"),
        ("ASG:g:t:a..b@1", "members"),
        ("AG:g:~@1", "topics"),
        ("TO:t:0:-1@1", "toOffset must be at least 0"),
        ("C:topics..partitions:3@1", "topics..partitions"),
        ("C:consumer.pollMs@1", "path:value"),
        ("KC:w1@1", "the playground may load it"),
    ],
    ids=lambda text: text[:30],
)
def test_a_dropped_entry_says_why(entry, reason):
    [drop] = read_log(entry).dropped
    assert reason in drop.reason
