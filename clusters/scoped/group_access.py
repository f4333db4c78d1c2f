"""Which of a group's topics are in scope, for the parts that show groups."""

from collections.abc import Iterable
from dataclasses import fields
from functools import cached_property
from typing import Self

from clusters.kafka.topics import describe_topics
from clusters.scoped.base import ScopedApi
from clusters.scoped.topic_access import TopicApi


class GroupApi(TopicApi):
    @classmethod
    def _beside(cls, part: ScopedApi) -> Self:
        """For use by another part of the same scoped cluster."""
        return cls(*(getattr(part, field.name) for field in fields(part)))

    def _shows(self, topic: str) -> bool:
        return self._scope.allows("topic", topic) and not self._holds_state.get(topic)

    def _find_state_topics(self, topics: Iterable[str]) -> None:
        """Asks Kafka which of these `_shows` must hide although a wildcard matches them."""
        if not self._scope.limited:
            return
        if unknown := list(filter(self._shows, set(topics) - self._holds_state.keys())):
            state = self._unnamed_state(describe_topics(self._connection, unknown))
            self._holds_state.update({name: name in state for name in unknown})

    @cached_property
    def _holds_state(self) -> dict[str, bool]:
        return {}
