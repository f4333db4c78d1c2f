"""A plain action log: `CODE:payload@time` entries joined by commas."""

from collections.abc import Iterable
from dataclasses import dataclass
from operator import itemgetter

from clusters.errors import RequestError
from clusters.wording import about, quoted
from tools.simulator.grammar.action_kinds import BY_CODE, BY_NAME, UNCHECKED_CODES
from tools.simulator.grammar.payload_parts import Action
from tools.simulator.grammar.value_types import IntegerValue

# The playground ignores any actions past this many.
MAX_ACTIONS = 2000
MAX_ENTRIES_READ = 50_000


class UncheckedCode(RequestError):
    """The entry may be fine: the playground has this code, and we do not know its payload."""


@dataclass(frozen=True)
class DroppedEntry:
    entry: str
    reason: str
    unchecked: bool


@dataclass(frozen=True)
class ParsedLog:
    actions: list[Action]
    dropped: list[DroppedEntry]
    past_cap: int


def in_time_order(actions: Iterable[Action]) -> list[Action]:
    return sorted(actions, key=itemgetter("at"))


def write_entry(action: Action) -> str:
    kind = BY_NAME[action["kind"]]
    return f"{kind.code}:{kind.write(action)}@{action['at']}"


def write_log(actions: Iterable[Action]) -> str:
    entries = []
    for action in in_time_order(actions):
        with about(f"{action['kind']} at {action['at']}:"):
            entries.append(write_entry(action))
    return ",".join(entries)


def read_entry(entry: str) -> Action:
    body, at_sign, time = entry.rpartition("@")
    if not at_sign:
        raise RequestError("missing @<at>")
    with about("the time after @"):
        at = IntegerValue().read(time)
    code, _, payload = body.partition(":")
    if not payload:
        raise RequestError("missing :<payload> after the code")
    if code in UNCHECKED_CODES:
        raise UncheckedCode(f"kafkamcp does not check code {code}; the playground may load it")
    if code not in BY_CODE:
        raise RequestError(f"unknown code {quoted(code)}")
    kind = BY_CODE[code]
    return {"kind": kind.name, "at": at, **kind.read(payload)}


def read_log(plain: str) -> ParsedLog:
    """Parse each entry separately, as the playground does."""
    if (entries := plain.count(",") + 1) > MAX_ENTRIES_READ:
        raise RequestError(
            f"actions has {entries} entries. At most {MAX_ENTRIES_READ} are checked, "
            f"and the playground loads only {MAX_ACTIONS}."
        )
    actions, dropped = [], []
    for entry in plain.split(","):
        try:
            actions.append(read_entry(entry))
        except RequestError as error:
            dropped.append(DroppedEntry(entry, str(error), isinstance(error, UncheckedCode)))
    kept = in_time_order(actions)[:MAX_ACTIONS]
    return ParsedLog(kept, dropped, len(actions) - len(kept))
