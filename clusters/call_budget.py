"""The bytes that one call may read, decode and return. All its items share them."""

import threading
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from pydantic_core import to_json

from clusters.codecs.rendering import RenderedMessage
from clusters.kafka.fetch.budget import ByteBudget
from clusters.kafka.records import Record
from clusters.wording import counted

# Of keys, values, headers and schemas, as JSON. It holds one value of the largest size allowed.
MAX_CONTENT_BYTES = 16 * 2**20
CONTENT_LIMIT = f"one call returns at most {MAX_CONTENT_BYTES >> 20} MiB of content"

_LARGE_RECORD_BYTES = 256 * 2**10
# Enough to recognise a key by, so this much is returned even once the budget is spent.
_LEAST_CHARACTERS = 64


class CallBudget:
    def __init__(self, content_bytes: int = MAX_CONTENT_BYTES) -> None:
        self.read = ByteBudget()
        self._content_left = content_bytes
        self._content_lock, self._decoding_lock = threading.Lock(), threading.Lock()

    def decoding(self, record: Record) -> AbstractContextManager[object]:
        """Large records are decoded one at a time: a document takes many times a record's size."""
        return self._decoding_lock if record.size > _LARGE_RECORD_BYTES else nullcontext()

    def take(self, content: Any) -> bool:
        """Count this as returned, if there is room for all of it."""
        size = len(to_json(content))
        with self._content_lock:
            if fits := size <= self._content_left:
                self._content_left -= size
        return fits

    def cut(self, text: str) -> str:
        """The start of a text, as far as there is room. Base64 stays whole groups of four."""
        kept = text[: max(self._content_left // 4 * 4, _LEAST_CHARACTERS)]
        while not self.take(kept) and len(kept) > _LEAST_CHARACTERS:
            kept = kept[: max(len(kept) // 8 * 4, _LEAST_CHARACTERS)]
        return kept


def fit_messages(
    budget: CallBudget, messages: Iterable[RenderedMessage]
) -> tuple[list[RenderedMessage], list[str]]:
    """Every message, cut and marked so if it has no room, and a warning if any was."""
    fitted, cut = [], 0
    for message in messages:
        changes = _truncated_fields(budget, message)
        fitted.append(message.model_copy(update=changes) if changes else message)
        cut += bool(changes)
    warning = (
        f"Cut {counted(cut, 'message')} shorter than max_value_bytes asks: {CONTENT_LIMIT}. "
        "get_message with one item shows more of a record."
    )
    return fitted, [warning] if cut else []


def _truncated_fields(budget: CallBudget, message: RenderedMessage) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    if len(key := budget.cut(message.key)) < len(message.key):
        changes |= {"key": key, "key_truncated": True}
    if message.headers and not budget.take([message.headers, message.header_list]):
        changes |= {"headers": {}, "header_list": [], "headers_truncated": True}
    if len(value := budget.cut(message.value)) < len(message.value):
        changes |= {"value": value, "truncated": True}
    return changes
