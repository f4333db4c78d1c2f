"""Calls every tool of the catalogue on a scoped endpoint, and looks for the other team's marker."""

import json
import re
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, get_origin

import pytest

from endpoints.approvals.decisions import approve
from endpoints.catalogue import all_tools
from endpoints.models import Approval
from kafkamcp.sandbox import Registry
from tests.support.agent import CallFailed, bearer, http_client
from tests.support.groups import figures_of, watched_cluster
from tests.support.page_clients import logged_in
from tests.support.rows import add_cluster, add_endpoint, add_user, calls_on, unique
from tests.support.teams import MARKER, Teams
from tools.arguments import audited_arguments
from tools.simulator.grammar.compression import expand
from tools.simulator.links import actions_parameter

# For arguments that are required, or without which a tool does less, and that name nothing.
PLAIN = {
    "acknowledge_data_loss": True,
    "acknowledge_key_ordering": True,
    "skip_consume_rate": True,
    "include_internal": True,
    "clamp": True,
    "producers": True,
    "context": 2,
    "value": "text",
    "set": {"retention.ms": "86400000", "retention.bytes": "1000000000"},
    "scenario_id": "00.1.3",
}
# What differs between any two calls.
CLOCK = re.compile(r'"\w*[aA]geMs": \d+|\d{4}-\d\d-\d\dT[\d:.]+')


class Answer(NamedTuple):
    # With every file, link and page that it leads to.
    text: str
    succeeded: bool


class Sweep:
    """Arguments come from their audited types, so a new tool is called without being listed."""

    def __init__(self, teams, agent, far):
        self.teams, self.agent, self.far = teams, agent, far
        self.leaks, self.unequal, self.succeeded = {}, {}, set()
        self.ids = {"job": "", "approval": ""}
        them, us = teams.them, teams.us
        topics = [
            (teams.their_topic, f"{them}.absent"),
            (teams.their_other_topic, f"{us}.{MARKER}.absent.no"),
            (teams.state_topic, f"{us}.{MARKER}.absent"),
        ]
        # By audited field: names that may be read, and pairs of a hidden and a missing name.
        self.names = {
            "topic": ([teams.topic, teams.shared_topic], topics),
            "destination": ([teams.other_topic, teams.shared_topic], topics),
            "group": ([teams.group, *teams.mixed_groups], [(teams.their_group, f"{them}-absent")]),
            "schema_subject": (
                [f"{teams.topic}-value"],
                [(f"{teams.their_topic}-value", f"{them}.absent-value")],
            ),
            "cluster": ([agent.endpoint.cluster.name, far.cluster.name], []),
            "partition": ([0], []),
            "offset": ([2], []),
        }

    def run(self, *, confirm):
        for tool in sorted(map(all_tools().get, self.agent.tools()), key=self._turn):
            self._sweep(tool, {})
            if confirm and tool.writes:
                self._sweep(tool, {"confirm": True})
        with http_client() as client:
            url = self.agent.url.removesuffix(self.agent.endpoint.path) + "/metrics"
            scraped = client.get(url, headers=bearer(self.agent.secret)).raise_for_status()
        self._look("/metrics", {}, scraped.text)
        return self

    @staticmethod
    def _turn(tool):
        """Reads come first, and deletions after all that needs what they delete."""
        order = ["get_job", "cancel_job", "delete_", "delete_topic", "get_approval"]
        return max([int(tool.writes), *(2 + n for n, it in enumerate(order) if it in tool.name)])

    def _cases(self, name):
        """What the types of the arguments cannot tell. A pair is a hidden and a missing name."""
        teams, topics, groups = self.teams, self.names["topic"][1], self.names["group"][1]
        schema_ids = (teams.their_schema_id, 987_654)
        return {
            "add_partitions": [{"partitions": 2}],
            "cancel_job": [{"id": self.ids["job"]}],
            "cluster_to_url": [{}, {"topics": None}, {"topics": None, "topics_regex": "."}],
            "consumer_lag": [{}, {"group": None}],
            "copy_message": [{}, {"translate_schema": True}],
            "create_topic": [{"topic": f"{teams.us}.new"}],
            "get_approval": [{"id": self.ids["approval"]}],
            "get_job": [{}, {"id": self.ids["job"]}],
            "get_schema": [
                {},
                *({"subject": None, "id": it} for it in (teams.schema_id, schema_ids)),
            ],
            "list_acls": [
                {},
                {"resource_type": "topic", "resource_name": topics[0]},
                {"resource_type": "group", "resource_name": groups[0]},
                {"resource_name": topics[0]},
            ],
            "list_consumer_groups": [{}, {"topic": None}],
            "list_topics": [{}, {"script": "throw topic"}],
            "produce_message": [{}, {"value_schema": tuple({"id": it} for it in schema_ids)}],
            "search_messages": [{"output_file": unique("all")}, {"background": True}],
            "validate_actions": [{"actions": "P:p1:orders:k:v@0"}],
        }.get(name, [{}])

    def _sweep(self, tool, options):
        fields = tool.item.model_fields
        audited = audited_arguments(tool.item, {name: name for name in fields})
        names = {name: self.names[field] for field, name in audited.items() if field in self.names}
        usual = {name: PLAIN[name] for name in fields.keys() & PLAIN.keys()}
        usual |= {name: readable[0] for name, (readable, _) in names.items()}
        for case in self._cases(tool.name):
            # Hidden names first, while a deletion still has something to delete.
            changes = [
                {name: other}
                for name, (readable, pairs) in names.items()
                for other in (*pairs, *readable[1:])
                if case.get(name, True) is not None
                # Nothing can hide that a name which the scope allows is taken.
                and (tool.name, other) != ("create_topic", self.names["topic"][1][-1])
            ]
            for change in (*changes, {}):
                self._try(tool, usual | case | change, options)

    def _try(self, tool, item, options):
        pairs = {name: given for name, given in item.items() if isinstance(given, tuple)}
        if not pairs:
            answer = self._call(tool, item, options)
            self.succeeded |= {(tool.name, *options)} if answer.succeeded else set()
            self._look(tool.name, item, answer.text)
            return
        texts = []
        for side in (0, 1):
            sent = {name: pair[side] for name, pair in pairs.items()}
            text = self._call(tool, item | sent, options).text
            for given in sent.values():
                name = given["id"] if isinstance(given, dict) else given
                text = re.sub(rf"\b{re.escape(str(name))}\b(?![,}}])", "NAME", text)
            self._look(tool.name, item | sent, text)
            texts.append(CLOCK.sub("", text))
        if texts[0] != texts[1]:
            self.unequal[f"{tool.name} {item}"] = texts

    def _call(self, tool, item, options):
        fields = tool.item.model_fields
        lists = (name for name, field in fields.items() if get_origin(field.annotation) is list)
        item = item | {name: [item[name]] for name in lists if isinstance(item.get(name), str)}
        item = {fields[name].alias or name: it for name, it in item.items() if it is not None}
        arguments = item if tool.item is tool.input else {"items": [item]}
        try:
            result = self.agent.call(tool.name, **arguments, **options)
        except CallFailed as error:
            assert "Invalid arguments" not in str(error), "Tell the sweep how to call this tool."
            return Answer(str(error), succeeded=False)
        texts = [json.dumps(result), *self._follow(result)]
        links = re.findall(r'https?://[^"]*actions=[^"]*', texts[0])
        texts += (expand(actions_parameter(link)) for link in links)
        return Answer(" ".join(texts), succeeded=not result.get("failed"))

    def _follow(self, result):
        if "output_file" in result:
            yield Path(result["output_file"]).read_text()
        if "job" in result:
            self.ids["job"] = result["job"]["id"]
            yield json.dumps(self.agent.call("get_job", id=self.ids["job"], wait_seconds=60))
        if "approval" in result:
            asked = self.ids["approval"] = result["approval"]["id"]
            yield logged_in(self.agent.token.user).get(f"/approvals/{asked}/").text
            approve(Approval.objects.get(pk=asked), add_user("Approvers"))
            yield json.dumps(self.agent.call("get_approval", id=asked))

    def _look(self, name, item, text):
        if found := re.search(f".{{0,150}}{MARKER}.{{0,100}}", text):
            self.leaks.setdefault(name, []).append((item, found[0]))


@pytest.fixture
def sweeping(secured, connect):
    """Gives a function from an endpoint's fields to its sweep, while the collector runs."""

    @contextmanager
    def sweeping(*, every_kind):
        with Registry() as registry, Registry() as far_registry:
            teams = Teams(secured, registry.url, every_kind=every_kind)

            def sweep(**fields):
                far = add_endpoint(add_cluster(secured.brokers, far_registry.url), **fields)
                return Sweep(teams, connect(cluster, also=[far], **fields), far)

            with (
                teams.their_open_transaction(),
                watched_cluster(secured.brokers, registry.url) as cluster,
            ):
                unscoped = connect(cluster)
                for group in teams.groups:
                    figures_of(unscoped, group)
                yield teams, sweep

    return sweeping


@pytest.mark.parametrize("every_kind", [True, False], ids=["every kind named", "topics alone"])
def test_no_tool_shows_or_changes_what_is_out_of_scope(sweeping, every_kind):
    with sweeping(every_kind=every_kind) as (teams, sweep_of):
        before = teams.their_state()
        sweep = sweep_of(scope=teams.scope, approval=every_kind).run(confirm=True)

        assert not sweep.leaks, json.dumps(sweep.leaks, indent=1)
        assert not sweep.unequal, json.dumps(sweep.unequal, indent=1)
        assert teams.their_state() == before
    calls = {(name,) for name in all_tools()}
    calls |= {(name, "confirm") for name, tool in all_tools().items() if tool.writes}
    refused = set() if every_kind else {"commit_offset", "delete_consumer_group", "get_approval"}
    assert {name for name, *_ in calls - sweep.succeeded} == refused
    named_theirs = calls_on(sweep.agent.endpoint).filter(targets__contains=teams.their_topic)
    assert {
        (call.action, call.outcome) for call in named_theirs if call.outcome != "denied"
    } == set()


def test_without_a_scope_the_sweep_finds_the_marker(sweeping):
    with sweeping(every_kind=True) as (_, sweep_of):
        sweep = sweep_of().run(confirm=False)

    assert sweep.leaks.keys() >= {
        *("list_topics", "get_message", "sample_messages", "search_messages", "get_schema"),
        *("list_consumer_groups", "describe_consumer_group", "consumer_lag", "open_transactions"),
        *("get_consumer_group_lag", "find_lagging_groups", "list_acls", "cluster_to_url"),
        *("add_partitions", "delete_records", "delete_topic", "copy_message", "/metrics"),
    }
    assert sweep.unequal
