"""Which of the cluster's real producers a drawing shows, and on which topic."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from clusters.wording import listed
from tools.simulator.drawing.layout import PlaygroundLayout

MAX_PRODUCERS = 4
ACTIVE_MINUTES = 15


@dataclass
class ProducerActivity:
    # Topics are counted in the order shown, which settles a tie for the most partitions.
    partitions: Counter[str] = field(default_factory=Counter)
    ages_ms: list[int] = field(default_factory=list)
    in_transaction: bool = False


def shown_producers(layout: PlaygroundLayout) -> dict[int, str]:
    """The busiest producers' ids, each with the topic of which it writes most partitions."""
    active = _activity(layout)
    ranked = sorted(
        active, key=lambda id_: (-active[id_].partitions.total(), min(active[id_].ages_ms), id_)
    )
    kept, dropped = ranked[:MAX_PRODUCERS], ranked[MAX_PRODUCERS:]
    if dropped:
        reasons = (f"{id_} (partitions: {active[id_].partitions.total()})" for id_ in kept)
        layout.warnings.append(
            f"The playground has room for {MAX_PRODUCERS} of these {len(ranked)} producers. "
            f"Kept: {listed(reasons)}. Left out: {listed(dropped)}."
        )
    unread = {
        topic.real.name: partition.producers_error
        for topic in layout.topics
        for partition in topic.real.partitions
        if partition.producers_error
    }
    if unread:
        layout.warnings.append(
            f"Producers may be missing: they could not be read on all of {listed(unread)}. "
            + next(iter(unread.values()))
        )
    elif not kept:
        layout.warnings.append(
            f"No idempotent or transactional producer wrote to a partition shown in the last "
            f"{ACTIVE_MINUTES} minutes. Kafka keeps no record of other producers."
        )
    layout.warnings += [
        f"Producer {id_} has an open transaction, but is shown as merely idempotent."
        for id_ in kept
        if active[id_].in_transaction
    ]
    return {id_: active[id_].partitions.most_common(1)[0][0] for id_ in kept}


def _activity(layout: PlaygroundLayout) -> dict[int, ProducerActivity]:
    active: dict[int, ProducerActivity] = defaultdict(ProducerActivity)
    for topic in layout.topics:
        for producer in (p for partition in topic.real.partitions for p in partition.producers):
            if producer.age_ms is not None and producer.age_ms <= ACTIVE_MINUTES * 60_000:
                activity = active[producer.id]
                activity.partitions[topic.size.name] += 1
                activity.ages_ms.append(producer.age_ms)
                activity.in_transaction |= producer.in_transaction
    return active
