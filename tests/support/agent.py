"""The official MCP client, behind blocking methods."""

import json
from contextlib import ExitStack, asynccontextmanager
from functools import partial

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client

from tests.support.server import KAFKA_MCP

CLIENT = types.Implementation(name="test-agent", version="1.0")

# Loading the system's certificates takes longer than most tests, and these clients speak no TLS.
_TLS = httpx2.create_ssl_context()


class CallFailed(Exception):
    """The tool answered with isError."""


class ItemFailed(Exception):
    """The one item of a batch has an error."""


class Agent:
    def __init__(self, transport, mode="auto"):
        self._stack = ExitStack()
        self.portal = self._stack.enter_context(start_blocking_portal())
        client = Client(transport, client_info=CLIENT, mode=mode, cache=None)
        try:
            self.client = self._stack.enter_context(self.portal.wrap_async_context_manager(client))
        except BaseException:
            self.close()
            raise

    @classmethod
    def over_http(cls, url, secret=None, mode="auto"):
        agent = cls(_http_transport(url, secret), mode)
        agent.url, agent.secret = url, secret
        return agent

    @classmethod
    def over_stdio(cls, environment, *arguments, mode="auto"):
        command, *rest = [*KAFKA_MCP, *arguments]
        return cls(StdioServerParameters(command=command, args=rest, env=environment), mode)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._stack.close()

    def tools(self):
        return {tool.name: tool for tool in self.portal.call(self.client.list_tools).tools}

    def call(self, tool, /, on_progress=None, **arguments):
        """The result, which the client has checked against the tool's output schema."""

        async def progress(done, total, _message):
            on_progress(done, total)

        callback = progress if on_progress else None
        answer = self.portal.call(
            partial(self.client.call_tool, tool, arguments, progress_callback=callback)
        )
        if answer.is_error:
            raise CallFailed(answer.content[0].text)
        return json.loads(answer.content[0].text, parse_constant=_refuse_constant)

    def one(self, tool, /, confirm=False, **item):
        """The result of a batch of one."""
        options = {"confirm": True} if confirm else {}
        (entry,) = self.call(tool, items=[item], **options)["results"]
        if "error" in entry:
            raise ItemFailed(entry["error"])
        return entry["result"]


def http_client(**options):
    return httpx2.Client(verify=_TLS, timeout=120, **options)


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"} if secret else {}


def post_call(url, secret, tool, arguments=None, headers=None):
    """A bare `tools/call`, as curl would send it."""
    params = {"name": tool, "arguments": {} if arguments is None else arguments}
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    with http_client() as client:
        return client.post(url, json=body, headers=bearer(secret) | (headers or {}))


@asynccontextmanager
async def _http_transport(url, secret):
    async with (
        httpx2.AsyncClient(headers=bearer(secret), verify=_TLS, timeout=150) as http,
        streamable_http_client(url, http_client=http) as streams,
    ):
        yield streams


def _refuse_constant(name):
    raise AssertionError(f"{name} is not valid JSON")
