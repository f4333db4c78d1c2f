"""Lone `tools/call` POSTs on one connection, so that a client's own cost hides nothing."""

import json
import time
from http.client import HTTPConnection
from typing import Any
from urllib.parse import urlsplit


class BareClient:
    def __init__(self, url: str, secret: str = "") -> None:
        address = urlsplit(url)
        self._connection = HTTPConnection(address.netloc, timeout=300)
        self._path = address.path
        self._headers = {
            "Accept": "application/json",
            "Content-Type": "application/json",
            "Authorization": f"Bearer {secret}",
        }

    def call(self, tool: str, arguments: dict[str, Any]) -> Any:
        """Raises unless the call and all its items succeed."""
        params = {"name": tool, "arguments": arguments}
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
        self._connection.request("POST", self._path, body.encode(), self._headers)
        answer = json.load(self._connection.getresponse())
        result = answer.get("result", {"isError": True})
        if result.get("isError") or result.get("structuredContent", {}).get("failed"):
            raise RuntimeError(f"{tool}: {answer}")
        return result.get("structuredContent")

    def seconds(self, tool: str, arguments: dict[str, Any]) -> float:
        started = time.perf_counter()
        self.call(tool, arguments)
        return time.perf_counter() - started
