"""The `ToolContext` that handlers get."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

from django.db import close_old_connections

from clusters.errors import PolicyError
from clusters.wording import quoted
from endpoints import policy
from tools.context import Access, Caller

T = TypeVar("T")


@dataclass
class CallContext:
    caller: Caller
    here: Access
    tool: str
    cancelled: threading.Event = field(default_factory=threading.Event)
    on_progress: Callable[[float, float | None], None] | None = None
    # The endpoints through which other clusters were reached, by cluster.
    reached: dict[str, Access] = field(default_factory=dict)
    _reads: dict[Hashable, Future[Any]] = field(default_factory=dict)
    _kept: dict[Hashable, Future[Any]] = field(default_factory=dict)

    @classmethod
    def resume(cls, caller: Caller, endpoint_id: int | None, tool: str) -> Self:
        """For work that outlives its request. Raises `PolicyError` if it is no longer allowed."""
        here = policy.authorize(caller, endpoint_id)
        policy.check_tool(here, tool)
        return cls(caller, here, tool)

    def usable_endpoints(self) -> list[Access]:
        return self.once("usable endpoints", lambda: _look_up(policy.usable_endpoints, self.caller))

    def reach(self, cluster: str, *, write: bool = False) -> Access:
        if cluster in ("", self.here.cluster.name):
            if write and self.here.read_only:
                raise PolicyError(
                    f"The endpoint {self.here.endpoint} is read-only, so it cannot write to its "
                    f"own cluster {self.here.cluster.name}."
                )
            return self.here
        usable = [access for access in self.usable_endpoints() if access.cluster.name == cluster]
        if not usable:
            raise PolicyError(
                f"Unknown cluster {quoted(cluster)}: list_clusters names those that you may use."
            )
        fit = [one for one in usable if self.tool in one.tools and not (write and one.read_only)]
        if not fit:
            kind = "writable endpoint" if write else "endpoint"
            raise PolicyError(
                f"You may use no {kind} of the cluster {cluster} that offers {self.tool}. "
                "list_clusters shows which clusters are read-only."
            )
        self.reached[cluster] = policy.strictest(fit)
        return self.reached[cluster]

    def once(self, key: Hashable, read: Callable[[], T]) -> T:
        return _shared(self._reads, key, read)

    def keep(self, key: Hashable, make: Callable[[], T]) -> T:
        return _shared(self._kept, key, make)

    def refresh(self) -> None:
        self._reads.clear()
        here = _look_up(self.resume, self.caller, self.here.endpoint_id, self.tool).here
        if here.cluster.id != self.here.cluster.id:
            raise PolicyError(f"The endpoint {here.endpoint} now serves another cluster.")
        self.here = here

    def report_progress(self, done: float, total: float | None = None) -> None:
        if self.on_progress:
            self.on_progress(done, total)


def _shared(results: dict[Hashable, Future[Any]], key: Hashable, make: Callable[[], T]) -> T:
    mine: Future[T] = Future()
    shared: Future[T] = results.setdefault(key, mine)
    if shared is mine:
        try:
            mine.set_result(make())
        except BaseException as error:
            mine.set_exception(error)
    return shared.result()


def _look_up(query: Callable[..., T], *arguments: Any) -> T:
    """A tool asks Kafka next, and must not hold a pooled database connection while it waits."""
    try:
        return query(*arguments)
    finally:
        close_old_connections()
