import pytest

from audit.targets import Target, summarize, targets_of
from endpoints.catalogue import all_tools
from tools.arguments import audited_arguments


def audited(tool, item):
    return audited_arguments(all_tools()[tool].item, item)


@pytest.mark.parametrize(
    ("tool", "item", "text"),
    [
        (
            "commit_offset",
            {"topic": "a", "group": "g", "partition": 0, "offset": 0},
            "a group=g p0 offset=0",
        ),
        (
            "copy_message",
            {"source_topic": "a", "source_partition": 1, "destination_topic": "b"},
            "a ->b p1",
        ),
        (
            "copy_message",
            {"source_topic": "a", "destination_topic": "b", "destination_cluster": "c"},
            "a ->c/b",
        ),
        (
            "produce_message",
            {"topic": "a", "destination_cluster": "c", "key": "k", "value": "v"},
            "a ->c/a",
        ),
        (
            "delete_records",
            {"topic": "a", "partition": 1.0, "before_offset": 70.0},
            "a p1 offset=70",
        ),
        ("get_schema", {"subject": "a-value", "version": 2}, "subject=a-value"),
        ("get_schema", {"id": 7}, "id=7"),
        ("compare_clusters", {"cluster": "c"}, "->c"),
        ("build_playground_url", {"cluster": "a layout, not a cluster"}, ""),
        ("search_messages", {"topic": {"not": "a name"}, "script": "return 1"}, ""),
    ],
)
def test_a_target_shows_addresses_and_never_content(tool, item, text):
    assert str(Target.of(audited(tool, item))) == text


def test_a_list_of_topics_names_each_of_them():
    item = audited("cluster_to_url", {"topics": ["a", "b"]})

    assert summarize(list(targets_of([item]))) == "a, b"


def test_a_schema_is_found_under_the_topic_that_its_subject_is_named_after():
    target = Target.of(audited("get_schema", {"subject": "a-b-value"}))

    assert list(target.subjects()) == [("topic", "a-b")]


def test_every_argument_that_names_a_topic_or_a_group_is_audited():
    for name, tool in all_tools().items():
        names = {field: field for field in tool.item.model_fields}
        expected = {field for field in names if field.endswith(("topic", "group", "subject"))}
        assert expected <= set(audited(name, names).values()), name


def test_a_long_batch_is_cut_after_ten_targets():
    targets = [Target(topic=f"t{number}") for number in range(13)]

    assert summarize(targets).endswith("t8, t9 and 3 more")
