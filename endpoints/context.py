"""The `ToolContext` that handlers get."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

from clusters.errors import PolicyError
from clusters.scoped.scope import Scope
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
    # The endpoints through which other clusters were reached, by cluster.
    reached: dict[str, Access] = field(default_factory=dict)
    # Those of other clusters, and of this one before each `refresh`.
    _scopes: list[Scope] = field(default_factory=list)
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
        self._scopes.append(self.reached[cluster].cluster.scope)
        return self.reached[cluster]

    def once(self, key: Hashable, read: Callable[[], T]) -> T:
        return _shared(self._reads, key, read)

    def keep(self, key: Hashable, make: Callable[[], T]) -> T:
        return _shared(self._kept, key, make)

    def refresh(self) -> None:
        self._reads.clear()
        here = self.resume(self.caller, self.here.endpoint_id, self.tool).here
        if here.cluster.id != self.here.cluster.id:
            raise PolicyError(f"The endpoint {here.endpoint} now serves another cluster.")
        self._scopes.append(self.here.cluster.scope)
        self.here = here

    def tools_not_offered(self) -> set[str]:
        return all_tools().keys() - self.here.tools

    def approval(self, approval_id: str) -> ApprovalStatus:
        return status_for(self.caller, self.here.endpoint_id, approval_id)

    def names_used(self) -> list[tuple[str, str]]:
        """The topics, groups and subjects that the call has named to any cluster."""
        scopes = [*self._scopes, self.here.cluster.scope]
        return [name for scope in dict.fromkeys(scopes) for name in list(scope.used)]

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
