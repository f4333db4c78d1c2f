import json
import re
from bisect import bisect
from itertools import accumulate
from urllib.parse import unquote_plus

from clusters.errors import RequestError
from clusters.results import CamelOutput
from clusters.wording import cut
from tools.arguments import Integer, amount
from tools.context import ToolContext
from tools.declaration import read_tool
from tools.simulator.grammar.action_log import MAX_ACTIONS, ParsedLog, read_log, write_log
from tools.simulator.grammar.compression import COMPRESSION_THRESHOLD, PREFIX, expand
from tools.simulator.grammar.payload_parts import Action
from tools.simulator.links import actions_parameter, is_link
from tools.simulator.schemas import CamelInput

MAX_DROPS_LISTED = 50
MAX_DROP_CHARACTERS = 500


class ActionsRequest(CamelInput):
    actions: str
    """A whole link, or its actions value: plain, percent-encoded or compressed (~1)."""
    # A short compressed value can expand to megabytes.
    max_bytes: Integer = amount(40_000, ceiling=10_000_000)


class Dropped(CamelOutput):
    entry: str
    reason: str


class ValidatedActions(CamelOutput):
    entries: list[Action] = []
    kept_count: int
    dropped: list[Dropped] = []
    dropped_count: int
    truncated_count: int
    compressed: bool
    plain_length: int
    compression_threshold: int
    max_url_actions: int
    canonical_encoding: str = ""
    notes: list[str] = []


@read_tool
def validate_actions(context: ToolContext, arguments: ActionsRequest) -> ValidatedActions:
    """Decode a Kafka playground link without fetching it: the actions that it would load, and
    those that it would silently drop, with reasons.
    """
    value, notes = _unwrapped(arguments.actions.strip())
    plain = expand(value)
    reading = read_log(plain)
    result = ValidatedActions(
        kept_count=len(reading.actions),
        dropped=[
            Dropped(entry=cut(drop.entry, MAX_DROP_CHARACTERS), reason=drop.reason)
            for drop in reading.dropped[:MAX_DROPS_LISTED]
        ],
        dropped_count=len(reading.dropped),
        truncated_count=reading.past_cap,
        compressed=value.startswith(PREFIX),
        plain_length=len(plain.encode()),
        compression_threshold=COMPRESSION_THRESHOLD,
        max_url_actions=MAX_ACTIONS,
        notes=notes + _notes(reading),
    )
    _list_kept(result, reading.actions, arguments.max_bytes)
    return result


def _unwrapped(text: str) -> tuple[str, list[str]]:
    if not text:
        raise RequestError("actions is empty. Give a playground link or its actions value.")
    if is_link(text):
        if not (value := actions_parameter(text)):
            raise RequestError("The link has no actions parameter, or an empty one.")
        return value, ["Read the link's actions parameter. The link was not fetched."]
    if "%" in text and not re.search("%(?![0-9A-Fa-f]{2})", text):
        return unquote_plus(text), ["The value was percent-encoded, and was decoded once."]
    return text, []


def _notes(reading: ParsedLog) -> list[str]:
    notes = []
    if unchecked := sum(drop.unchecked for drop in reading.dropped):
        notes.append(
            f"kafkamcp does not check the code of {unchecked} of the dropped entries. "
            "The playground may load them."
        )
    if len(reading.dropped) > MAX_DROPS_LISTED:
        notes.append(
            f"Only the first {MAX_DROPS_LISTED} dropped entries are listed. "
            "Fix those and check again to see the rest."
        )
    if reading.past_cap:
        notes.append(
            f"The playground loads only the earliest {MAX_ACTIONS} actions, "
            f"which leaves out {reading.past_cap} valid ones."
        )
    return notes


def _list_kept(result: ValidatedActions, actions: list[Action], max_bytes: int) -> None:
    sizes = list(accumulate(len(json.dumps(action)) for action in actions))
    result.entries = actions[: bisect(sizes, max_bytes)]
    if len(result.entries) < len(actions):
        result.notes.append(
            f"entries shows the first {len(result.entries)} of {len(actions)}, and "
            f"canonicalEncoding is left out. For both in full, raise maxBytes to {sizes[-1]}."
        )
        return
    try:
        result.canonical_encoding = write_log(actions)
    except RequestError as refusal:
        result.notes.append(
            "No canonicalEncoding: the playground loads this log, but kafkamcp would not write "
            f"its {refusal}."
        )
