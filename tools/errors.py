from clusters.errors import ClusterError


class ToolError(Exception):
    """A request that cannot be met. The text goes to the agent and to the audit log."""

    @property
    def recorded(self) -> str:
        return str(self)


class PolicyError(ToolError):
    """The caller's token or an endpoint's policy forbids the request."""


class QuotingError(ToolError):
    """An error that quotes a script or message content, which the audit log must not keep."""

    def __init__(self, cause: str, quote: str) -> None:
        super().__init__(cause, quote)

    def __str__(self) -> str:
        return ": ".join(self.args)

    @property
    def recorded(self) -> str:
        return str(self.args[0])


Failure = ToolError | ClusterError
FAILURES = (ToolError, ClusterError)


def recorded_text(failure: Failure) -> str:
    return failure.recorded if isinstance(failure, ToolError) else str(failure)
