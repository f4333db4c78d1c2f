"""The bytes that one call may read, decode and return. All its items share them."""

import threading
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from pydantic_core import to_json

from clusters.kafka.fetch.budget import ByteBudget
from clusters.kafka.records import Record
from tools.context import ToolContext

# Of keys, values, headers and schemas, as JSON. It holds one value of the largest size allowed.
MAX_CONTENT_BYTES = 16 * 2**20
# Of all the results of a batch.
MAX_RESULT_BYTES = 2 * MAX_CONTENT_BYTES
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


def budget_of(context: ToolContext) -> CallBudget:
    return context.once(CallBudget, CallBudget)


def start_item_budget(context: ToolContext, items: int) -> None:
    """`context.refresh()` forgets the budget. The item that follows it gets an even share."""
    context.once(CallBudget, lambda: CallBudget(MAX_CONTENT_BYTES // items))
