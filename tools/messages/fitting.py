"""Keeps the messages of a result within what one call may return."""

from collections.abc import Iterable
from typing import Any

from clusters.codecs.rendering import RenderedMessage
from clusters.wording import counted
from tools.budget import CONTENT_LIMIT, CallBudget


def fit_messages(
    budget: CallBudget, messages: Iterable[RenderedMessage]
) -> tuple[list[RenderedMessage], list[str]]:
    """Every message, cut and marked so if it has no room, and a warning if any was."""
    fitted, cut = [], 0
    for message in messages:
        changes = _cuts(budget, message)
        fitted.append(message.model_copy(update=changes) if changes else message)
        cut += bool(changes)
    warning = (
        f"Cut {counted(cut, 'message')} shorter than max_value_bytes asks: {CONTENT_LIMIT}. "
        "get_message with one item shows more of a record."
    )
    return fitted, [warning] if cut else []


def _cuts(budget: CallBudget, message: RenderedMessage) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    if len(key := budget.cut(message.key)) < len(message.key):
        changes |= {"key": key, "key_truncated": True}
    if message.headers and not budget.take([message.headers, message.header_list]):
        changes |= {"headers": {}, "header_list": [], "headers_truncated": True}
    if len(value := budget.cut(message.value)) < len(message.value):
        changes |= {"value": value, "truncated": True}
    return changes
