"""A broker that denies whatever no ACL allows."""

from types import SimpleNamespace

import pytest

from tests.support.agent import CallFailed, ItemFailed
from tests.support.readback import overrides, partition_count, start_offset
from tests.support.rows import add_cluster, add_endpoint, unique
from tests.support.topics import Topics


@pytest.fixture(scope="module")
def scene(secured, connect):
    """The user may describe three topics, but not the configs of one, and a fourth not at all."""
    topics, user, prefix = Topics(secured.brokers), secured.new_user(), unique("acl")
    a, b, opaque, hidden = (topics.create(name=f"{prefix}-{end}") for end in "abcd")
    topics.produce(a, [b"one"])
    secured.allow(user, "DESCRIBE", "TOPIC", prefix, "PREFIXED")
    secured.allow(user, "DESCRIBE_CONFIGS", "TOPIC", prefix, "PREFIXED")
    secured.deny(user, "DESCRIBE_CONFIGS", "TOPIC", opaque)
    secured.deny(user, "ALL", "TOPIC", hidden)
    cluster = add_cluster(secured.address(listener="SASL"))
    cluster.sasl_entries.create(mechanism="plain", user=user, password=secured.password(user))
    unrestricted = add_cluster(secured.brokers)
    agent = connect(cluster, also=[add_endpoint(unrestricted)])
    return SimpleNamespace(
        topics=topics,
        user=user,
        prefix=prefix,
        readable=[a, b],
        opaque=opaque,
        hidden=hidden,
        agent=agent,
        unrestricted=unrestricted,
        superuser=connect(unrestricted),
    )


def test_a_topic_with_denied_configs_costs_only_those_in_a_listing(scene):
    result = scene.agent.call("list_topics")

    assert [topic["topic"] for topic in result["topics"]] == [*scene.readable, scene.opaque]
    assert ["error" in topic for topic in result["topics"]] == [False, False, True]
    assert f"DESCRIBE_CONFIGS on topic {scene.opaque!r}" in result["topics"][2]["error"]


def test_a_script_cannot_mistake_denied_configs_for_none(scene):
    result = scene.agent.call("list_topics", script="return !configs['retention.ms']")

    assert (result["count"], result["script_errors"]) == (2, 1)


def test_health_says_where_it_could_not_check_the_minimum(scene):
    report = scene.agent.call("cluster_health")

    assert (report["healthy"], report["min_isr_unknown"]) == (True, [scene.opaque])
    assert "DESCRIBE_CONFIGS" in report["warnings"][0]


def test_a_description_gives_what_is_allowed_and_names_what_is_not(scene):
    result = scene.agent.one("describe_topic", topic=scene.readable[0])

    assert result["message_count"] == 1
    timestamps, size = result["warnings"]
    assert "READ on topic" in timestamps
    assert "DESCRIBE on the cluster" in size
    with pytest.raises(ItemFailed, match=f"DESCRIBE on topic {scene.hidden!r}"):
        scene.agent.one("describe_topic", topic=scene.hidden)


def test_a_denied_topic_is_never_shown_as_missing(scene):
    other = {"cluster": scene.unrestricted.name, "search": scene.prefix}

    result = scene.agent.one("compare_clusters", **other)

    assert result["only_here"] == result["only_there"] == result["differing"] == []
    assert [entry["topic"] for entry in result["unreadable"]] == [scene.opaque, scene.hidden]


@pytest.mark.parametrize(
    ("tool", "fields", "permission"),
    [
        ("create_topic", {"topic": "not-allowed"}, "CREATE"),
        ("add_partitions", {"partitions": 2, "acknowledge_key_ordering": True}, "ALTER"),
        ("alter_topic_config", {"set": {"flush.ms": "1"}}, "ALTER_CONFIGS"),
        ("delete_topic", {"acknowledge_data_loss": True}, "DELETE"),
        (
            "delete_records",
            {"partition": 0, "before_offset": 1, "acknowledge_data_loss": True},
            "DELETE",
        ),
    ],
)
def test_a_refused_write_names_the_topic_and_the_permission(scene, tool, fields, permission):
    name = scene.readable[0]
    item = {"topic": name, **fields}
    refusal = rf"\({scene.user}\) lacks {permission} on topic '{item['topic']}'"

    with pytest.raises(ItemFailed, match=refusal):
        scene.agent.one(tool, confirm=True, **item)
    with pytest.raises(ItemFailed, match=refusal):
        scene.agent.one(tool, **item)

    assert (partition_count(scene.topics, name), start_offset(scene.topics, name)) == (1, 0)
    assert overrides(scene.topics, name) == {}


def test_the_preview_of_a_deletion_foresees_the_refusal(scene):
    item = {"topic": scene.readable[1]}

    with pytest.raises(ItemFailed, match="lacks DELETE"):
        scene.agent.one("delete_topic", **item)
    assert scene.superuser.one("delete_topic", **item).get("warnings") is None


def test_a_resource_name_finds_its_own_acls_and_the_prefixes_that_cover_it(scene):
    principal = f"User:{scene.user}"

    result = scene.superuser.call(
        "list_acls", principal=principal, resource_type="TOPIC", resource_name=scene.opaque
    )

    assert result["count"] == 3
    assert [tuple(acl.values()) for acl in result["acls"]] == [
        (principal, "*", "topic", scene.prefix, "prefixed", "describe", "allow"),
        (principal, "*", "topic", scene.prefix, "prefixed", "describe_configs", "allow"),
        (principal, "*", "topic", scene.opaque, "literal", "describe_configs", "deny"),
    ]


def test_each_resource_type_has_its_own_name(secured, scene):
    user = secured.new_user()
    secured.allow(user, "READ", "GROUP", "*")
    secured.allow(user, "CLUSTER_ACTION", "BROKER", "kafka-cluster")
    secured.allow(user, "WRITE", "TRANSACTIONAL_ID", "billing")

    def found(**filters):
        acls = scene.superuser.call("list_acls", principal=f"User:{user}", **filters)["acls"]
        return [(acl["resource_type"], acl["operation"]) for acl in acls]

    assert found() == [
        ("cluster", "cluster_action"),
        ("group", "read"),
        ("transactional_id", "write"),
    ]
    assert found(resource_type="group", resource_name="any") == [("group", "read")]
    assert found(resource_type="delegation_token") == []


def test_what_is_granted_to_everyone_is_pointed_out(secured, scene):
    group = unique("group")
    secured.deny("*", "READ", "GROUP", group)

    result = scene.superuser.call(
        "list_acls", principal=f"User:{scene.user}", resource_type="group", resource_name=group
    )

    assert result["acls"] == []
    assert "User:*" in result["warnings"][0]


def test_a_long_list_of_acls_is_cut(scene):
    result = scene.superuser.call("list_acls", principal=f"User:{scene.user}", limit=1)

    assert (len(result["acls"]), result["count"]) == (1, 4)
    assert "1 of 4" in result["warnings"][0]


def test_a_refusal_to_list_acls_is_not_an_empty_list(scene):
    with pytest.raises(CallFailed, match="lacks DESCRIBE on the cluster"):
        scene.agent.call("list_acls")


@pytest.mark.parametrize(
    ("filters", "cause"),
    [
        ({}, "SECURITY_DISABLED"),
        ({"resource_name": "orders"}, "needs resource_type"),
        ({"resource_type": "queue"}, "must be one of"),
    ],
)
def test_acls_cannot_be_listed_without_an_authorizer_or_a_sound_filter(agent, filters, cause):
    with pytest.raises(CallFailed, match=cause):
        agent.call("list_acls", **filters)


def test_all_on_the_cluster_lets_a_topic_be_deleted_without_a_right_to_it(secured, connect):
    user, name = secured.new_user(), Topics(secured.brokers).create()
    secured.allow(user, "DESCRIBE", "TOPIC", name)
    secured.allow(user, "ALL", "BROKER", "kafka-cluster")
    cluster = add_cluster(secured.address(listener="SASL"))
    cluster.sasl_entries.create(mechanism="plain", user=user, password=secured.password(user))

    assert connect(cluster).one("delete_topic", confirm=True, topic=name)["deleted"]


def test_a_broker_retention_that_cannot_be_read_is_taken_to_delete_everything(secured, scene):
    name = scene.topics.create(name=unique(scene.prefix), config={"retention.ms": "-1"})
    scene.topics.produce(name, [b"x"] * 3)
    secured.allow(scene.user, "ALTER_CONFIGS", "TOPIC", name)

    warnings = scene.agent.one("alter_topic_config", topic=name, delete=["retention.ms"])[
        "warnings"
    ]

    assert "any of the 3 messages" in warnings[0] and "acknowledge_data_loss" in warnings[-1]
    scene.topics.admin.delete_topics([name])[name].result(60)
