"""The part of a topic's scope check that needs Kafka."""

from collections.abc import Mapping
from functools import cached_property

from clusters.errors import ClusterError, NotFound, PolicyError, unwrap
from clusters.kafka.fetch.state_lookup import with_state_records
from clusters.kafka.topics import Topic, describe_topics
from clusters.scoped.base import ScopedApi

Described = dict[str, Topic | ClusterError]


class TopicApi(ScopedApi):
    """A wildcard matches no state topic, and only its records reveal one that has a free name."""

    def _check_topic(self, name: str, *, write: bool = False) -> str:
        """Like `Scope.check`, for a topic that must exist."""
        self._scope.check("topic", name, write=write)
        if self._scope.limited and (name, write) not in self._checked:
            self._describe(name, write=write)
        return name

    def _describe(self, name: str, *, write: bool = False) -> Topic:
        self._scope.check("topic", name, write=write)
        topic = unwrap(self._as_seen(describe_topics(self._connection, [name]))[name])
        if write and self._unnamed_state({name: topic}, write=True):
            raise PolicyError(
                f"Topic {name!r} holds another system's state, so only a scope that names it "
                "under write allows writing to it."
            )
        self._checked.update([(name, write), (name, False)])
        return topic

    def _as_seen(self, described: Described) -> Described:
        """Missing topics and hidden ones get the same words."""
        scope = self._scope
        if not scope.limited:
            return described
        missing = (name for name, topic in described.items() if isinstance(topic, NotFound))
        return {
            **described,
            **{name: scope.not_found("topic", name) for name in missing},
            **{name: scope.out_of_scope("topic", name) for name in self._unnamed_state(described)},
        }

    def _unnamed_state(
        self, described: Mapping[str, Topic | ClusterError], *, write: bool = False
    ) -> set[str]:
        if self._scope.rules is None:
            return set()
        rules = self._scope.rules.kinds["topic"]
        named = (rules.write if write else rules.read).names
        matched = [
            it for it in described.values() if isinstance(it, Topic) and it.name not in named
        ]
        return with_state_records(self._connection, matched)

    @cached_property
    def _checked(self) -> set[tuple[str, bool]]:
        return set()
