"""A look at a JSON-RPC request before the SDK gets it. The SDK alone judges its form."""

from dataclasses import dataclass, field
from typing import Any, Self

from pydantic_core import from_json


@dataclass(frozen=True)
class Peek:
    method: str = ""
    params: dict[str, Any] = field(default_factory=dict)
    # Why it is not JSON: a cause and a position, never the text.
    fault: str = ""

    @classmethod
    def at(cls, body: bytes) -> Self:
        try:
            message = _object(from_json(body))
        except ValueError as error:
            return cls(fault=str(error))
        return cls(str(message.get("method", "")), _object(message.get("params")))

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
