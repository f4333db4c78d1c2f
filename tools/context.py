"""All that a tool may know about its caller. `endpoints` implements it."""

import threading
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Protocol, Self, TypeVar

from clusters.results import Output
from clusters.scoped.cluster import ScopedCluster
from tools.jobs import Jobs

T = TypeVar("T")


@dataclass(frozen=True)
class Caller:
    """Who asks. An HTTP caller without a token has no user; one over stdio is `local`."""

    user: str = ""
    user_id: int | None = None
    token_name: str = ""
    token_id: int | None = None
    local: bool = False
    remote_address: str = ""
    request_id: str = ""
    session: str = ""
    client: str = ""
    client_version: str = ""
    # Scheme and host by which the caller reached the server; empty over stdio.
    origin: str = ""

    def using(self, client: str, version: str) -> Self:
        """A client describes itself, so its words are cut to a size that we are glad to keep."""
        name, version = (text.replace("\0", "") for text in (client[:128], version[:64]))
        return replace(self, client=name, client_version=version)

    def audit_fields(self) -> dict[str, Any]:
        return {
            "user": self.user,
            "local_user": self.local,
            "token": self.token_name,
            "remote_address": self.remote_address,
            "request_id": self.request_id,
            "session": self.session,
            "client": self.client,
            "client_version": self.client_version,
        }


@dataclass(frozen=True)
class Access:
    """A cluster as one endpoint offers it."""

    endpoint: str
    endpoint_id: int
    path: str
    description: str
    config_file: str
    read_only: bool
    approval: bool
    exports: bool
    tools: frozenset[str]
    cluster: ScopedCluster
    masking_rules: int


class ApprovalRef(Output):
    id: str
    url: str
    state: str
    expires_at: datetime


class ApprovalStatus(ApprovalRef):
    tool: str
    approver: str = ""
    decided_at: datetime | None = None
    reason: str = ""
    error: str = ""
    result: dict[str, Any] | None = None


class ToolContext(Protocol):
    @property
    def caller(self) -> Caller: ...

    @property
    def here(self) -> Access:
        """The endpoint that was called."""

    @property
    def cancelled(self) -> threading.Event:
        """Set when the caller has gone. Long work waits on this instead of sleeping."""

    @property
    def jobs(self) -> Jobs:
        """The caller's jobs and exports."""

    def usable_endpoints(self) -> list[Access]:
        """Every endpoint that the caller may use, this one included."""

    def reach(self, cluster: str, *, write: bool = False, topics: Collection[str] = ()) -> Access:
        """The strictest endpoint by which this call may use a cluster; "" names its own.

        Those whose scopes cover `topics` come first. Raises `PolicyError` if there is none.
        """

    def once(self, key: Hashable, read: Callable[[], T]) -> T:
        """Share one read among the items of a call."""

    def keep(self, key: Hashable, make: Callable[[], T]) -> T:
        """Like `once`, but it outlasts `refresh`. For what can bring itself up to date."""

    def refresh(self) -> None:
        """Forget shared reads, then check the token and the policy again."""

    def tools_not_offered(self) -> set[str]:
        """Those that exist, and that this endpoint lacks."""

    def approval(self, approval_id: str) -> ApprovalStatus:
        """One of the caller's requests at this endpoint."""

    def report_progress(self, done: float, total: float | None = None) -> None:
        """Tell a client that asked for progress. Cheap to call often."""
