import json
import re
from urllib.parse import parse_qs, quote_plus, urlsplit

import pytest
from django.test import override_settings

from tests.support.agent import CallFailed
from tests.support.server import CHECKOUT
from tests.tools.simulator.vectors import each_vector
from tools.simulator.build_playground_url import build_playground_url
from tools.simulator.grammar.compression import compress
from tools.simulator.open_scenario import open_scenario


def assert_within(expected, actual, path="result"):
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert name in actual, f"{path}.{name} is missing"
            assert_within(value, actual[name], f"{path}.{name}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), path
        for index, pair in enumerate(zip(expected, actual, strict=True)):
            assert_within(*pair, f"{path}[{index}]")
    else:
        assert (type(actual), actual) == (type(expected), expected), path


@each_vector("build_playground_url", "open_scenario", "validate_actions")
def test_the_tools_answer_as_the_reference_does(agent, vector):
    if vector.get("error"):
        with pytest.raises(CallFailed) as failure:
            agent.call(vector["tool"], **vector["arguments"])
        assert "Internal error" not in str(failure.value)
        for mention in vector.get("mentions", []):
            assert mention in str(failure.value)
        return
    result = agent.call(vector["tool"], **vector["arguments"])
    assert_within(vector["expect"], result)
    assert not result.keys() & vector.get("absent", [])
    assert all(result[name] for name in vector.get("present", []))
    if "actionsParam" in vector:
        assert parse_qs(urlsplit(result["url"]).query)["actions"] == [vector["actionsParam"]]


def test_the_documented_scenario_gives_the_documented_link(agent):
    page = (CHECKOUT / "docs" / "simulator.md").read_text()
    arguments, url = re.findall(r"```\w*\n(.+?)\n```", page, re.DOTALL)
    assert agent.call("build_playground_url", **json.loads(arguments))["url"] == url


def produce(**fields):
    return {"kind": "produce", "at": 0, "producerId": "p1", "topic": "orders", **fields}


def test_a_link_is_form_encoded_and_validates_back_to_its_actions(agent):
    action = produce(key="a b+*!", value="é&#%")

    url = agent.call("build_playground_url", actions=[action])["url"]

    assert url.endswith("actions=P%3Ap1%3Aorders%3Aa+b%2B%2A%21%3Av%3D%C3%A9%26%23%25%400")
    assert agent.call("validate_actions", actions=f" {url}#top\r\n")["entries"] == [action]


def test_nulls_blanks_and_other_kinds_fields_are_left_out(agent):
    broker = {"kind": "add_broker", "at": 1, "brokerId": "b"}
    sloppy = broker | {"rack": "", "groupId": None, "partition": -1, "graceful": True}
    result = agent.call("build_playground_url", actions=json.dumps([sloppy]), shape=None)
    assert result["decodedActions"] == [broker]


def test_an_empty_key_beside_a_value_is_accepted_with_a_note(agent):
    result = agent.call(
        "build_playground_url", actions=[produce(key=""), produce(key="", value="")]
    )
    assert result["decodedActions"] == [produce(key=""), produce(value="")]
    assert result["notes"][0].endswith("no key: actions[1].")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"actions": [produce(), produce(at=-1)]}, "actions[1] (produce): at must be at least 0"),
        ({"actions": [produce(topic="a.b")]}, "topic 'a.b' holds '.'"),
        ({"actions": [produce(kind="elect_preferred_leaders")]}, "actions[0].kind must be one of"),
        ({"actions": [produce(kind="set_replica_speed", brokerId="b")]}, "slow is required"),
        ({"actions": [produce(kind="config_change", path="x")]}, "member.<id>.{groupInstanceId}"),
        ({"actions": [produce(kind="config_change", path="consumer.pollMs")]}, "value or clear"),
        ({"actions": [produce(broker_id="b")]}, "actions[0].broker_id: unknown argument"),
        ({"shape": {"brokers": -1}}, "shape.brokers is -1, but must be from 1 to 10"),
        ({"cluster": "stretched-3", "shape": {"brokersPerZone": [1]}}, "stretched-3 needs 3"),
        (
            {
                "cluster": "diskless-3az",
                "shape": {"topics": [{"name": "clicks", "partitions": 1, "replicationFactor": 1}]},
            },
            "shape.topics[0].name 'clicks' is taken",
        ),
    ],
)
def test_an_error_names_the_input_and_its_rule(agent, arguments, message):
    with pytest.raises(CallFailed) as failure:
        agent.call("build_playground_url", **arguments)
    assert message in str(failure.value)


def test_a_value_is_percent_decoded_only_if_all_of_it_can_be(agent):
    def key(text):
        return agent.call("validate_actions", actions=text)["entries"][0]["key"]

    assert key(quote_plus("P:p:t:%41 b@1")) == "%41 b"
    assert key("P:p:t:%41+5%@1") == "%41+5%"


def test_codes_that_are_not_checked_are_not_called_wrong(agent):
    result = agent.call("validate_actions", actions="KC:w1@1,EL:*@2")
    assert result["canonicalEncoding"] == "EL:*@2"
    assert "may load" in result["dropped"][0]["reason"]
    assert "may load" in result["notes"][0]


def test_a_full_log_is_listed_whole_on_request_and_the_excess_is_counted(agent):
    log = ",".join(f"P:p1:orders:key-{at}:v=value-{at}@{at}" for at in range(2005))
    short = agent.call("validate_actions", actions=compress(log))
    needed = int(re.search(r"maxBytes to (\d+)", short["notes"][-1])[1])

    result = agent.call("validate_actions", actions=compress(log), maxBytes=needed)

    assert short["entries"] == result["entries"][: len(short["entries"])] != result["entries"]
    assert (len(result["entries"]), result["truncatedCount"]) == (2000, 5)
    assert "leaves out 5" in result["notes"][0]


def test_a_small_value_cannot_flood_the_agent(agent):
    log = ",".join([f"P:p:t:{'k' * 2_000_000}@1", "?" * 1_000_000, *["x"] * 30_000])

    result = agent.call("validate_actions", actions=compress(log))

    assert (result["keptCount"], result["droppedCount"]) == (1, 30_001)
    assert len(json.dumps(result)) < 20_000
    assert len(result["notes"]) == 2


@override_settings(PLAYGROUND_URL="https://docs.test/play?theme=dark")
@pytest.mark.parametrize(
    ("tool", "arguments", "scenario"),
    [(build_playground_url, {}, "free"), (open_scenario, {"scenarioId": "00.1.3"}, "00.1.3")],
)
def test_the_operators_playground_is_used(tool, arguments, scenario):
    url = tool.run(None, tool.input.model_validate(arguments)).url
    assert url == f"https://docs.test/play?theme=dark&scenario={scenario}"
