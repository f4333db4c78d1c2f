"""The `ToolContext` that handlers get."""

import threading
from collections.abc import Callable, Collection, Hashable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

from clusters.errors import PolicyError
from clusters.wording import quoted
from endpoints import policy
from endpoints.approvals.states import status_for
from endpoints.catalogue import all_tools
from endpoints.jobs.caller_jobs import CallerJobs
from tools.context import Access, ApprovalStatus, Caller
from tools.jobs import Jobs

T = TypeVar("T")


@dataclass
class CallContext:
    caller: Caller
    here: Access
    tool: str
    cancelled: threading.Event = field(default_factory=threading.Event)
    on_progress: Callable[[float, float | None], None] | None = None
    # The endpoints through which other clusters were reached.
    reached: list[Access] = field(default_factory=list)
    # This endpoint, as it was before each `refresh`.
    _earlier: list[Access] = field(default_factory=list)
    _reads: dict[Hashable, Future[Any]] = field(default_factory=dict)
    _kept: dict[Hashable, Future[Any]] = field(default_factory=dict)

    @classmethod
    def resume(cls, caller: Caller, endpoint_id: int | None, tool: str) -> Self:
        """For work that outlives its request. Raises `PolicyError` if it is no longer allowed."""
        here = policy.authorize(caller, endpoint_id)
        policy.check_tool(here, tool)
        return cls(caller, here, tool)

    @property
    def jobs(self) -> Jobs:
        return CallerJobs(self)

    def usable_endpoints(self) -> list[Access]:
        return self.once("usable endpoints", lambda: policy.usable_endpoints(self.caller))

    def reach(self, cluster: str, *, write: bool = False, topics: Collection[str] = ()) -> Access:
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
        access = policy.strictest(_covering(fit, topics, write=write))
        self.reached.append(access)
        return access

    def once(self, key: Hashable, read: Callable[[], T]) -> T:
        return _shared(self._reads, key, read)

    def keep(self, key: Hashable, make: Callable[[], T]) -> T:
        return _shared(self._kept, key, make)

    def refresh(self) -> None:
        self._reads.clear()
        here = self.resume(self.caller, self.here.endpoint_id, self.tool).here
        if here.cluster.id != self.here.cluster.id:
            raise PolicyError(f"The endpoint {here.endpoint} now serves another cluster.")
        self._earlier.append(self.here)
        self.here = here

    def tools_not_offered(self) -> set[str]:
        return all_tools().keys() - self.here.tools

    def approval(self, approval_id: str) -> ApprovalStatus:
        return status_for(self.caller, self.here.endpoint_id, approval_id)

    def names_used(self) -> list[tuple[str, str]]:
        """The topics, groups and subjects that the call has named to any cluster."""
        scopes = [access.cluster.scope for access in self._accesses]
        return [name for scope in dict.fromkeys(scopes) for name in list(scope.used)]

    def scope_digests(self) -> dict[str, str]:
        """By endpoint id, of the scopes under which the call first read each cluster."""
        return {str(it.endpoint_id): it.cluster.scope.digest for it in reversed(self._accesses)}

    def report_progress(self, done: float, total: float | None = None) -> None:
        if self.on_progress:
            self.on_progress(done, total)

    @property
    def _accesses(self) -> list[Access]:
        return [*self.reached, *self._earlier, self.here]


def _covering(endpoints: list[Access], topics: Collection[str], *, write: bool) -> list[Access]:
    """Those that cover the most. If that is too little, the scoped cluster says so."""

    def coverage(access: Access) -> list[int]:
        allows = access.cluster.scope.allows
        return [sum(allows("topic", name, write=it) for name in topics) for it in (write, False)]

    best = max(map(coverage, endpoints))
    return [access for access in endpoints if coverage(access) == best]


def _shared(results: dict[Hashable, Future[Any]], key: Hashable, make: Callable[[], T]) -> T:
    mine: Future[T] = Future()
    shared: Future[T] = results.setdefault(key, mine)
    if shared is mine:
        try:
            mine.set_result(make())
        except BaseException as error:
            mine.set_exception(error)
    return shared.result()
