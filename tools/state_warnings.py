"""The warning of a write to a topic in which another system keeps its state."""

from clusters.kafka.state_topics import StateKind

# A key of `loss_counts`, so that it voids an approval whose page did not yet say so.
STATE_TOPICS = "topics that hold another system's state"


def state_warnings(topic: str, state: StateKind | None) -> list[str]:
    if state is None:
        return []
    return [
        f"Topic {topic} appears to hold {state.holds}. If its records are lost, {state.if_lost}."
    ]
