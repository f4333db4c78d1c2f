"""What an approver is shown of one item, and whether that still holds. Never message content."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from audit.recorder import storable
from audit.targets import Target
from clusters.errors import Failure, PolicyError, RequestError
from clusters.wording import listed
from tools.arguments import Input, audited_arguments
from tools.context import ToolContext
from tools.topics.readers import HIDDEN_GROUPS
from tools.writes import Preview, WriteTool

# Has `target`, and either why it is `skipped` or its `summary` and what it is held to.
ShownItem = dict[str, Any]


def shown_item(
    tool: WriteTool, context: ToolContext, item: Input, preview: Preview[Any] | Failure
) -> ShownItem:
    shown: ShownItem = {"target": asdict(Target.of(audited_arguments(tool.item, dict(item))))}
    if isinstance(preview, Failure):
        shown["skipped"] = preview.recorded
    elif not preview.changes:
        shown |= {"skipped": preview.shown().note, "repeat": preview.repeat}
    elif preview.blocker:
        # An approver cannot stand in for an acknowledgement that the requester left out.
        shown["skipped"] = f"Not applied. {preview.blocker}"
    else:
        shown |= {
            "summary": preview.summary,
            "warnings": preview.result.warnings,
            "loss_counts": dict(preview.loss_counts),
            "upcoming_losses": dict(preview.upcoming_losses),
            "conditions": dict(preview.conditions),
            "pins": dict(preview.pins),
            "cluster": tool.destination_of(context, item).cluster.name,
            "brokers": _brokers(tool, context, item),
        }
    stored: ShownItem = storable(shown, longest=None)
    return stored


def check_conditions(now: ShownItem, then: ShownItem) -> None:
    for cluster, brokers in now["brokers"].items():
        if brokers != then["brokers"].get(cluster):
            raise PolicyError(f"The brokers of {cluster} have been changed since.")
    # A request stored by version 0.1 names fewer conditions than its preview does now.
    names = then["conditions"] | ({} if then.get("partial_conditions") else now["conditions"])
    for name in names:
        before, after = (shown["conditions"].get(name, "none") for shown in (then, now))
        if before != after:
            raise RequestError(
                f"Not applied: what the request rests on has changed ({name}: {before} then, "
                f"{after} now). Ask again."
            )


def check_losses(now: ShownItem, then: ShownItem) -> None:
    if grown := grown_losses(now["loss_counts"], then):
        raise RequestError(
            f"Not applied: it would now destroy more than the approver saw ({grown}). Ask again."
        )


def grown_losses(loss_counts: Mapping[str, int], then: ShownItem) -> str:
    """In words, those of these amounts that are above what an item showed."""
    limits = loss_limits(then)
    grown = {name: amount for name, amount in loss_counts.items() if amount > limits.get(name, 0)}

    def change(name: str, text: str) -> str:
        if name == HIDDEN_GROUPS:
            return "more than before"
        return f"{limits.get(name, 0):,} then, {text} now" if name in grown else text

    return "; ".join(f"{name}: {change(name, text)}" for name, text in in_words(grown).items())


def in_words(amounts: Mapping[str, int]) -> dict[str, str]:
    """Those that are named `kind: member` become one list for each kind."""
    kinds: dict[str, list[str]] = {}
    for name, amount in amounts.items():
        kind, _, member = name.partition(": ")
        if amount:
            kinds.setdefault(kind, []).append(member or f"{amount:,}")
    return {kind: listed(members) for kind, members in kinds.items()}


def loss_limits(shown: ShownItem) -> dict[str, int]:
    loss_counts, upcoming_losses = shown.get("loss_counts", {}), shown.get("upcoming_losses", {})
    return {
        name: loss_counts.get(name, 0) + upcoming_losses.get(name, 0)
        for name in loss_counts | upcoming_losses
    }


def _brokers(tool: WriteTool, context: ToolContext, item: Input) -> dict[str, list[str]]:
    """By cluster. A copy reads from one and writes to another."""
    ends = (context.here, tool.destination_of(context, item))
    return {access.cluster.name: list(access.cluster.brokers.addresses) for access in ends}
