"""A JSON-RPC request as authorization and auditing read it, before the SDK validates it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from pydantic_core import from_json

from endpoints.call_audit import MOST_TARGETS, CallAudit
from tools.context import Caller

BATCH = "JSON-RPC batch"


@dataclass(frozen=True)
class RawMessage:
    method: str = ""
    params: dict[str, Any] = field(default_factory=dict)
    # Why it cannot be served at all. It never quotes the text.
    problem: str = ""
    # The requests of a JSON-RPC batch.
    batch: Sequence["RawMessage"] = ()

    @classmethod
    def parse(cls, body: bytes) -> Self:
        try:
            return cls.of(from_json(body))
        except ValueError as error:
            cause = str(error).replace("recursion limit exceeded", "nested more than 200 levels")
            return cls(problem=f"The body is not valid JSON: {cause}.")

    @classmethod
    def of(cls, message: Any) -> Self:
        if not isinstance(message, list):
            message = _object(message)
            return cls(str(message.get("method", "")), _object(message.get("params")))
        calls = [cls.of(_object(one)) for one in message[:MOST_TARGETS]]
        tools = ", ".join(dict.fromkeys(call.tool[:64] for call in calls if call.tool))
        problem = "MCP has no JSON-RPC batches: send one request at a time."
        return cls(BATCH, problem=f"{problem} Nothing was done ({tools}).", batch=calls)

    def call_audit(self, caller: Caller) -> CallAudit:
        call_audit = CallAudit(caller, self.tool, self.arguments)
        for call in self.batch:
            call_audit.note_arguments(call.tool, call.arguments)
        return call_audit

    @property
    def tool(self) -> str:
        """The tool of a call; otherwise the method."""
        return str(self.params.get("name", "")) if self.method == "tools/call" else self.method

    @property
    def arguments(self) -> Any:
        return self.params.get("arguments") or {}

    @property
    def wants_progress(self) -> bool:
        return "progressToken" in _object(self.params.get("_meta"))

    @property
    def client(self) -> tuple[str, str]:
        """The name and version given in an `initialize`."""
        info = _object(self.params.get("clientInfo"))
        return str(info.get("name", "")), str(info.get("version", ""))


def _object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
