import pytest

from audit.targets import Target, summarize, targets_of


@pytest.mark.parametrize(
    ("item", "text"),
    [
        ({"topic": "a", "group": "g", "partition": 0, "offset": 0}, "a group=g p0 offset=0"),
        ({"source_topic": "a", "source_partition": 1, "destination_topic": "b"}, "a ->b p1"),
        ({"source_topic": "a", "destination_topic": "b", "destination_cluster": "c"}, "a ->c/b"),
        ({"topic": "a", "destination_cluster": "c", "key": "k", "value": "v"}, "a ->c/a"),
        ({"topic": "a", "partition": 1.0, "before_offset": 70.0}, "a p1 offset=70"),
        ({"subject": "a-value", "version": 2}, "subject=a-value"),
        ({"id": 7}, "id=7"),
        ({"cluster": "c"}, "->c"),
        ({"topic": {"not": "a name"}, "script": "return 1"}, ""),
    ],
)
def test_a_target_shows_addresses_and_never_content(item, text):
    assert str(Target.of(item)) == text


def test_a_list_of_topics_names_each_of_them():
    assert summarize(list(targets_of([{"topics": ["a", "b"]}]))) == "a, b"


def test_a_schema_is_found_under_the_topic_that_its_subject_is_named_after():
    assert list(Target.of({"subject": "a-b-value"}).subjects()) == [("topic", "a-b")]


def test_a_long_batch_is_cut_after_ten_targets():
    targets = [Target(topic=f"t{number}") for number in range(13)]

    assert summarize(targets).endswith("t8, t9 and 3 more")
