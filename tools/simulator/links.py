"""Playground links: writing one that is known to load, and finding the log in one."""

import re
from dataclasses import dataclass
from urllib.parse import parse_qs, urlencode

from clusters.errors import RequestError
from tools.simulator.grammar.action_kinds import BY_NAME
from tools.simulator.grammar.action_log import in_time_order, read_log, write_log
from tools.simulator.grammar.compression import COMPRESSION_THRESHOLD, compress, expand
from tools.simulator.grammar.payload_parts import Action


@dataclass(frozen=True)
class PlaygroundLink:
    url: str
    # As read back from `url`.
    actions: list[Action]
    plain_length: int
    compressed: bool


def playground_url(base: str, scenario: str = "free", **parameters: str) -> str:
    query = {"scenario": scenario} | {name: value for name, value in parameters.items() if value}
    return f"{base}{'&' if '?' in base else '?'}{urlencode(query)}"


def free_play_link(
    base: str, actions: list[Action], *, cluster: str = "", size: str, aim_below: int | None = None
) -> PlaygroundLink:
    """`aim_below` is a length of link past which even a short log is compressed."""

    def url_for(value: str) -> str:
        return playground_url(base, actions=value, cluster=cluster, size=size)

    plain = write_log(actions)
    length, packed = len(plain.encode()), compress(plain)
    compressed = length > COMPRESSION_THRESHOLD and len(packed) < length
    if aim_below is not None and plain:
        compressed = compressed or len(url_for(plain)) > aim_below
    url = url_for(packed if compressed else plain)
    return PlaygroundLink(url, _read_back(url, actions, plain) if plain else [], length, compressed)


def is_link(text: str) -> bool:
    return re.match("[A-Za-z][A-Za-z0-9+.-]*://", text) is not None


def actions_parameter(url: str) -> str:
    query = url.partition("#")[0].partition("?")[2]
    return parse_qs(query, keep_blank_values=True).get("actions", [""])[0]


def _read_back(url: str, actions: list[Action], plain: str) -> list[Action]:
    """The playground silently drops what it cannot parse, so every link is decoded again."""
    found = read_log(expand(actions_parameter(url))).actions
    meant = in_time_order(actions)
    if write_log(found) != plain or list(map(_meaning, found)) != list(map(_meaning, meant)):
        raise RequestError("The link did not decode back to the same actions, so it is withheld.")
    return found


def _meaning(action: Action) -> Action:
    fields = ("kind", "at", *BY_NAME[action["kind"]].fields)
    return {field: action[field] for field in fields if action.get(field)}
