"""Groups, lag, the cluster's tools and /metrics on endpoints with a scope."""

import json
from types import SimpleNamespace

import pytest

from clusters.errors import Denied
from clusters.scoped.hidden_names import error_without_hidden_names, without_hidden_names
from clusters.scoped.rules import ScopeRules
from clusters.scoped.scope import Scope
from endpoints.policy import access_to
from kafkamcp.sandbox.ports import free_port
from tests.support.agent import CallFailed, ItemFailed, bearer, http_client
from tests.support.groups import (
    commit,
    commits_of,
    figures_of,
    fill,
    group_exists,
    wait_for_assignment,
    watched_cluster,
)
from tests.support.rows import add_cluster, add_endpoint, add_token, calls_on, unique
from tests.support.topics import Topics

MORE = "topics outside this endpoint's scope"


@pytest.fixture(scope="module")
def scene(connect, kafka, topics, workload):
    """`own` and `both` read the topic `shown`. `moved` has left it, and `other` never read it."""
    prefix, shown, hidden = unique("scoped"), fill(topics, [5]), fill(topics, [50])
    own, both, moved, other = (f"{prefix}-{end}" for end in ("own", "both", "moved", "other"))
    for group, offset in ((own, 1), (both, 5), (moved, 2)):
        commit(topics, shown, {0: offset}, group)
    for group in (both, moved, other):
        commit(topics, hidden, {0: 0}, group)
    for group, topic in ((both, shown), (both, hidden), (moved, hidden)):
        workload.reader(group, topic, client_id=f"reads-{topic}", fails_on=lambda _: True)
    wait_for_assignment(topics, both, 2, members=2)
    wait_for_assignment(topics, moved, 1)
    scope = {"topics": {"read": [shown]}}
    unwatched = add_cluster(kafka.brokers, lag_include=[f"{prefix}*"])
    with watched_cluster(kafka.brokers, prefix=prefix) as watched:
        agents = {
            "snapshot": connect(watched, scope=scope),
            "live": connect(unwatched, scope=scope),
        }
        figures_of(agents["snapshot"], both)
        yield SimpleNamespace(**locals())


@pytest.fixture(params=["snapshot", "live"])
def scoped(request, scene):
    return scene.agents[request.param]


def answers_about(agent, group, topic):
    def answer(call, tool, **arguments):
        try:
            return call(tool, **arguments)
        except (CallFailed, ItemFailed) as error:
            return str(error)

    return [
        answer(agent.one, "describe_consumer_group", group=group),
        answer(agent.one, "consumer_lag", group=group, topic=topic, skip_consume_rate=True),
        answer(agent.call, "get_consumer_group_lag", group=group),
        answer(agent.call, "diagnose", group=group),
    ]


def test_a_hidden_and_a_missing_group_get_the_same_answer(scene, scoped, connect):
    named = connect(scene.watched, scope=scene.scope | {"groups": {"read": [f"{scene.prefix}-m*"]}})

    for agent in (scoped, named):
        for group in (scene.other, f"{scene.prefix}-missing"):
            expected = (
                f"Group {group!r} does not exist on cluster {agent.endpoint.cluster.name!r}, "
                "or is outside this endpoint's scope."
            )
            assert answers_about(agent, group, scene.shown) == [expected] * 4


def test_a_hidden_group_costs_a_batch_only_its_own_item(scene, connect):
    agent = connect(scope=scene.scope | {"groups": {"read": [scene.own]}})

    items = [{"group": scene.both}, {"group": scene.own}]
    hidden, own = agent.call("describe_consumer_group", items=items)["results"]

    assert ("does not exist" in hidden["error"], own["result"]["total_lag"]) == (True, 4)


def test_listings_hold_only_the_groups_of_readable_topics(scene, scoped):
    listed = scoped.call("list_consumer_groups")
    ranked = scoped.call("find_lagging_groups")
    lag = scoped.one("consumer_lag", topic=scene.shown, skip_consume_rate=True)
    drawn = scoped.call("cluster_to_url")

    assert [(g["group"], g["members"], "reads_other_topics" in g) for g in listed["groups"]] == [
        *((scene.both, 1, True), (scene.moved, 0, True), (scene.own, 0, False))
    ]
    assert [(g["group"], g["totalLag"]) for g in ranked["groups"]] == [
        *((scene.own, 4), (scene.moved, 3), (scene.both, 0))
    ]
    assert (listed["count"], ranked["groupCount"], lag["total_lag"]) == (3, 3, 7)
    for answer in (listed, ranked, lag, drawn):
        assert any(MORE in text and scene.both in text for text in answer["warnings"])
        assert scene.hidden not in json.dumps(answer) and scene.other not in json.dumps(answer)


def test_a_hidden_topic_as_a_filter_is_refused(scene, connect):
    agent = connect(scope=scene.scope)

    for tool, arguments in (
        ("list_consumer_groups", {"topic": scene.hidden}),
        ("cluster_to_url", {"topics": [scene.hidden]}),
        ("cluster_to_url", {"topics": [scene.hidden], "topicsRegex": "."}),
    ):
        with pytest.raises(CallFailed, match="outside this endpoint's scope"):
            agent.call(tool, **arguments)

    assert [call.outcome for call in calls_on(agent.endpoint)] == ["denied"] * 3


def test_a_group_that_reads_more_says_so_and_is_not_called_healthy(scene, scoped):
    described, _, figures, diagnosis = answers = answers_about(scoped, scene.both, scene.shown)

    assert (described["total_lag"], len(described["members"]), figures["totalLag"]) == (0, 1, 0)
    assert [finding["cause"] for finding in diagnosis["findings"]] == ["incomplete"]
    assert figures["partial"] and diagnosis["partial"]
    for answer in map(json.dumps, answers):
        assert MORE in answer and scene.hidden not in answer
    assert MORE not in json.dumps(answers_about(scoped, scene.own, scene.shown))


def test_a_group_whose_members_are_all_hidden_is_not_called_idle(scene, scoped):
    (lag,) = scoped.one("consumer_lag", topic=scene.shown, group=scene.moved, sample_seconds=1)[
        "groups"
    ]
    diagnosis = scoped.call("diagnose", group=scene.moved)

    assert lag["status"] != "no_active_consumers" and "left over" in lag["note"]
    assert [finding["cause"] for finding in diagnosis["findings"]] == ["leftover_commits"]


def test_a_named_group_with_no_readable_topic_has_no_figures(scene, connect):
    agent = connect(scope=scene.scope | {"groups": {"read": [scene.other]}})

    described, _, figures, _ = answers = answers_about(agent, scene.other, scene.shown)

    assert described["total_lag"] is figures["totalLag"] is None
    for answer in map(json.dumps, answers):
        assert MORE in answer and scene.hidden not in answer and "no member names" not in answer


def test_in_an_outage_stored_lag_is_narrowed_too(scene, connect, kafka):
    cluster = add_cluster(kafka.brokers, lag_include=[f"{scene.prefix}*"])
    agent = connect(cluster, scope=scene.scope)
    agent.call("find_lagging_groups")
    cluster.brokers = f"127.0.0.1:{free_port()}"
    cluster.save()

    figures = agent.call("get_consumer_group_lag", group=scene.moved)
    errors = []
    for group in (scene.other, f"{scene.prefix}-missing"):
        with pytest.raises(CallFailed) as failed:
            agent.call("get_consumer_group_lag", group=group)
        errors.append(str(failed.value))

    assert (figures["stale"], figures["totalLag"]) == (True, 3)
    assert scene.hidden not in json.dumps(figures)
    assert errors[0] == errors[1]


def test_writes_need_the_group_named_and_leave_hidden_commits_alone(scene, connect, topics):
    shown, hidden = fill(topics, [3]), scene.hidden
    group = commit(topics, hidden, {0: 7}, commit(topics, shown, {0: 1}))
    only_shown = commit(topics, shown, {0: 1})
    readable = {"topics": {"read": [shown]}}
    follows = connect(scope={"topics": {"write": [shown]}})
    writer = connect(scope=readable | {"groups": {"write": [group, only_shown]}})
    move = {"confirm": True, "group": group, "position": "latest"}

    with pytest.raises(ItemFailed, match="does not allow writing to the group"):
        follows.one("commit_offset", topic=shown, **move)
    with pytest.raises(ItemFailed, match="does not allow writing to the group"):
        follows.one("delete_consumer_group", confirm=True, group=only_shown)
    with pytest.raises(ItemFailed, match=r"Group .* does not exist"):
        follows.one("delete_consumer_group", confirm=True, group=scene.other)
    with pytest.raises(ItemFailed, match=r"Topic .* does not exist"):
        writer.one("commit_offset", topic=hidden, **move)
    for confirm in (False, True):
        with pytest.raises(ItemFailed, match=f"commits on {MORE}"):
            writer.one("delete_consumer_group", confirm=confirm, group=group)
    moved = writer.one("commit_offset", topic=shown, **move)
    writer.one("delete_consumer_group", confirm=True, group=only_shown)

    assert MORE in moved["warnings"][-1]
    assert commits_of(topics, group) == {(shown, 0): 3, (hidden, 0): 7}
    assert not group_exists(topics, only_shown)


def test_hidden_readers_are_counted_for_readable_topics_only(scene, cluster):
    endpoint = add_endpoint(cluster, scope=scene.scope | {"groups": {"read": [scene.own]}})

    assert access_to(endpoint).cluster.groups.hidden_readers().counts == {scene.shown: 2}


def test_a_wildcard_shows_no_group_on_a_state_topic_with_a_free_name(connect, kafka, topics):
    prefix = unique("team")
    state = topics.create(config={"cleanup.policy": "compact"}, name=f"{prefix}.work")
    topics.produce(state, [{"key": "connector-a", "value": '{"properties": {"a": "b"}}'}])
    group = commit(topics, state, {0: 0}, f"{prefix}-reader")
    cluster = add_cluster(kafka.brokers, lag_include=[group])
    agent = connect(cluster, scope={"topics": {"read": [f"{prefix}.*"]}})

    assert all("does not exist" in answer for answer in answers_about(agent, group, state))
    for tool in ("list_consumer_groups", "find_lagging_groups"):
        assert agent.call(tool)["groups"] == []


def test_a_transactional_id_is_shown_only_if_the_scope_names_it(connect, topics, workload):
    topic, name = fill(topics, [1]), unique("writer")
    group = commit(topics, topic, {0: 1})
    workload.hang(name, topic, [{"value": b"x", "partition": 0}])
    scope = {"topics": {"read": [topic]}}
    follows, named = connect(scope=scope), connect(scope=scope | {"groups": {"read": [name]}})

    blocked = follows.one("open_transactions", topic=topic)
    diagnosis = json.dumps(follows.call("diagnose", group=group))

    assert blocked["blocked"] and "transactional id is outside" in blocked["warnings"][0]
    assert "open_transaction" in diagnosis and name not in diagnosis + json.dumps(blocked)
    assert name in json.dumps(named.one("open_transactions", topic=topic))


def test_health_and_comparisons_count_only_what_is_in_scope(scene, connect, kafka):
    other = add_cluster(kafka.brokers)
    wider = {"topics": {"read": [scene.shown, scene.hidden]}}

    for here, there in ((scene.scope, wider), (wider, scene.scope)):
        agent = connect(scope=here, also=[add_endpoint(other, scope=there)])
        compared = agent.one("compare_clusters", cluster=other.name)
        assert (compared["only_here"], compared["only_there"], compared["in_both"]) == ([], [], 1)
        assert compared["here_cluster"]["topics"] == compared["there_cluster"]["topics"] == 1
    health = scene.agents["live"].call("cluster_health", include_internal=True)

    assert (health["summary"]["topics"], health["brokers"][0]["leaders"]) == (1, 1)
    assert "scope" in health["warnings"][0]


def test_the_config_shows_the_masks_that_can_apply_in_scope(connect):
    patterns = ["*", "pay*", "payments.eu", "hr.*", "hr.salaries"]
    masking = [{"topic": pattern, "key": True} for pattern in patterns]
    agent = connect(scope={"topics": {"read": ["payments.*"]}}, masking=masking)

    assert {mask["topic"] for mask in agent.call("server_config")["masking"]} == {*patterns[:3]}


def test_metrics_are_the_union_of_the_tokens_scopes(scene, server):
    def scrape(*scopes):
        token = add_token(*(add_endpoint(scene.watched, scope=scope) for scope in scopes))
        with http_client() as client:
            text = client.get(f"{server.url}/metrics", headers=bearer(token.secret)).text
        sums = [line for line in text.splitlines() if line.startswith("klag_consumer_lag_sum")]
        return text, sorted(float(line.split()[-1]) for line in sums)

    stranger = scene.agents["snapshot"].endpoint.name
    second = {"topics": {"read": [scene.hidden]}, "groups": {"read": [scene.both]}}
    one, one_sums = scrape(scene.scope)
    two, two_sums = scrape(scene.scope, second)

    assert (one_sums, two_sums) == ([0, 3, 4], [0, 3, 4, 50])
    assert scene.hidden not in one and scene.other not in two and stranger not in two
    assert stranger in scrape(scene.scope, None)[0]


def test_acls_are_those_that_bear_on_the_scope(secured, connect):
    topics, ours, theirs = Topics(secured.brokers), secured.new_user(), secured.new_user()
    prefix, secret = unique("team"), unique("secret")
    topic = topics.create(name=f"{prefix}.a")
    group = commit(topics, topic, {0: 0})
    hidden_group = commit(topics, topics.create(name=secret), {0: 0}, secret)
    shown = [
        ("READ", "TOPIC", topic, "LITERAL"),
        ("READ", "TOPIC", prefix, "PREFIXED"),
        ("READ", "GROUP", group, "LITERAL"),
        ("READ", "GROUP", group[:-1], "PREFIXED"),
        ("WRITE", "TRANSACTIONAL_ID", f"{prefix}.tx", "LITERAL"),
        ("DESCRIBE", "TOPIC", "*", "LITERAL"),
        ("IDEMPOTENT_WRITE", "BROKER", "kafka-cluster", "LITERAL"),
    ]
    for acl in shown:
        secured.allow(ours, *acl)
    secured.allow(theirs, *shown[-1])
    for kind in ("TOPIC", "GROUP", "TRANSACTIONAL_ID"):
        for pattern in ("LITERAL", "PREFIXED"):
            secured.allow(theirs, "DESCRIBE", kind, secret, pattern)
    agent = connect(add_cluster(secured.brokers), scope={"topics": {"read": [f"{prefix}.*"]}})

    everything = json.dumps(agent.call("list_acls"))

    assert secret not in everything and f'"User:{theirs}"' not in everything
    assert agent.call("list_acls", principal=f"User:{ours}")["count"] == len(shown)
    assert agent.call("list_acls", resource_type="cluster", principal=f"User:{ours}")["count"] == 1
    for name in (hidden_group, "missing"):
        with pytest.raises(CallFailed, match=r"does not exist on cluster .*, or is outside"):
            agent.call("list_acls", resource_type="group", resource_name=name)


@pytest.mark.parametrize("name", ["secret", "it's secret", "a'\" secret", "ours\nsecret", "ours…"])
@pytest.mark.parametrize("kind", ["topic", "Topic", "group", "transactional id"])
def test_an_error_loses_its_hidden_names(kind, name):
    scope = Scope(ScopeRules({"topics": {"read": ["ours*"]}}))
    error = Denied(f"About {kind} {name!r}, topic 'ours' or group 'mine'.")

    cleaned = error_without_hidden_names(scope, error, "mine")

    assert isinstance(cleaned, Denied)
    assert str(cleaned) == (
        f"About a {kind.lower()} outside this endpoint's scope, topic 'ours' or group 'mine'."
    )
    assert without_hidden_names(Scope(), str(error)) == str(error)
