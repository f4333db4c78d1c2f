"""What a scope leaves of a group that also reads a topic outside it."""

import pytest
from msgspec import msgpack

from clusters.codecs.masks.rules import Masking
from clusters.codecs.settings import Decoding
from clusters.lag.observations import ObservedGroup
from clusters.scoped.cluster import ScopedCluster
from clusters.scoped.rules import ScopeRules
from clusters.scoped.scope import Scope
from tests.support.groups import commit, fill, watched_cluster
from tests.support.rows import unique


@pytest.mark.usefixtures("server")
def test_hidden_topics_and_groups_are_in_no_answer_or_total(kafka, topics):
    prefix, shown, hidden = unique("scope"), fill(topics, [5]), fill(topics, [50])
    group, other = f"{prefix}-a", commit(topics, shown, {0: 0}, f"{prefix}-b")
    commit(topics, shown, {0: 2}, group)
    commit(topics, hidden, {0: 0}, group)

    with watched_cluster(kafka.brokers, prefix=prefix) as row:
        whole, narrow = (
            ScopedCluster(row.pk, row.connection(), Decoding(), Masking(), Scope(rules))
            for rules in (None, ScopeRules({"topics": {"read": shown}, "groups": {"read": group}}))
        )
        groups, lag = narrow.groups, narrow.lag
        described = groups.describe_many([group])
        answers = [
            list(groups.listing().groups),
            groups.commits(group),
            groups.commits_of(described.values()),
            groups.offsets(described),
            lag.group(group),
            lag.stored(),
            lag.diagnose(group),
        ]

        assert hidden not in repr(answers)
        assert other not in repr(answers)
        assert whole.lag.group(group).lag == 53
        for summaries in (lag.summaries().summaries, lag.collector_status().summaries):
            assert [(summary.name, summary.total_lag) for summary in summaries] == [(group, 3)]


def test_renamed_fields_keep_their_stored_names():
    partition = {"topic": "t", "partition": 0, "marks": [[7, 1.0]]}
    stored = {
        **{"name": "g", "observed_at": 1.0, "first_seen": 1.0, "state": "", "state_since": 1.0},
        **{"change_witnessed": True, "reshuffles": [2.0], "solo_commits": [3.0]},
        "topics": [{"name": "t", "id": "", "since": 1.0, "partitions": [partition]}],
    }

    group = msgpack.decode(msgpack.encode(stored), type=ObservedGroup)

    assert msgpack.decode(msgpack.encode(group)) == stored
