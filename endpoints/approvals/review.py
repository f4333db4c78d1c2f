"""Previews a waiting request again, so that its page shows what approving it now would do."""

from dataclasses import dataclass
from typing import Any

from clusters.deadline import Deadline
from clusters.errors import ClusterError, PolicyError, RequestError, Unreachable
from endpoints import calls, repeats
from endpoints.approvals.shown import ShownItem, check_conditions, grown_losses, shown_item
from endpoints.context import CallContext
from endpoints.models import Approval
from tools.arguments import Input
from tools.context import Caller
from tools.writes import WriteTool

REVIEW_SECONDS = 20


@dataclass(frozen=True)
class Review:
    items: list[ShownItem]
    # Why the request can no longer be applied.
    void: str = ""
    # Why the items are as they were when it was asked, and not as they are now.
    outdated: str = ""


def resume(approval: Approval) -> CallContext:
    return CallContext.resume(Caller(**approval.caller), approval.endpoint_id, approval.tool)


def requested_write(
    approval: Approval, context: CallContext, arguments: dict[str, Any]
) -> tuple[WriteTool, list[Input]]:
    tool = calls.permitted_tool(context)
    assert isinstance(tool, WriteTool)
    if context.here.cluster.name != approval.cluster_name:
        raise PolicyError("The endpoint now serves another cluster.")
    return tool, [
        tool.pin(item, asked["pins"]) if tool.pin and asked.get("pins") else item
        for item, asked in zip(calls.validate(tool, arguments).items, approval.items, strict=True)
    ]


def review(approval: Approval, arguments: dict[str, Any]) -> Review:
    deadline = Deadline(REVIEW_SECONDS, f"Kafka gave no answer within {REVIEW_SECONDS} seconds.")
    try:
        context = resume(approval)
        tool, items = requested_write(approval, context, arguments)
        previews = deadline.run(tool.preview_all, context, items)
        previews = repeats.mark_sent(items, previews, repeats.item_keys(context, items, previews))
        present = []
        for item, preview, asked in zip(items, previews, approval.items, strict=True):
            if isinstance(preview, Unreachable) and "summary" in asked:
                raise preview
            present.append(_present(shown_item(tool, context, item, preview), asked))
    except RequestError as error:
        why = error.recorded.removeprefix("Not applied: ").removesuffix(" Ask again.")
        return Review(approval.items, void=why)
    except ClusterError as error:
        return Review(approval.items, outdated=str(error))
    left = any("summary" in item for item in present)
    return Review(present, void="" if left else "None of its items would be applied now.")


def _present(now: ShownItem, asked: ShownItem) -> ShownItem:
    if "skipped" in asked:
        return asked
    if "skipped" in now:
        return now
    check_conditions(now, asked)
    loss_counts = now["loss_counts"]
    if asked.get("partial_conditions"):
        # Version 0.1 counted fewer things, and what it did not count has not grown from zero.
        loss_counts = {
            name: amount for name, amount in loss_counts.items() if name in asked["loss_counts"]
        }
    return now | {"pins": asked["pins"], "grown": grown_losses(loss_counts, asked)}
