"""What to paste into each MCP client. No name, path or token can break out of its quoting."""

import json
import re
import shlex
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from endpoints.models import Endpoint

PLACEHOLDER = "YOUR_TOKEN"


@dataclass(frozen=True)
class Snippet:
    client: str
    where: str
    text: str


def endpoint_url(endpoint: Endpoint, origin: str) -> str:
    return origin + quote(endpoint.full_path)


def snippets_for(endpoint: Endpoint, origin: str, secret: str = "") -> list[Snippet]:
    """Without a secret, they hold a placeholder if the endpoint needs a token."""
    needs_token = endpoint.auth == Endpoint.Auth.TOKEN
    secret = secret or (PLACEHOLDER if needs_token else "")
    url, name = endpoint_url(endpoint, origin), _server_name(endpoint.name)
    server = {"url": url} | ({"headers": {"Authorization": f"Bearer {secret}"}} if secret else {})

    def config(section: str = "mcpServers", **fields: str) -> str:
        return json.dumps({section: {name: fields | server}}, indent=2)

    return [
        Snippet("Claude Code", "in a terminal", claude_command(endpoint.name, url, secret)),
        Snippet("Claude Code project", ".mcp.json", config(type="http")),
        Snippet("Cursor", ".cursor/mcp.json", config()),
        Snippet("VS Code", ".vscode/mcp.json", config("servers", type="http")),
        Snippet("opencode", "opencode.json", config("mcp", type="remote")),
        Snippet("Kilo Code", "kilo.jsonc", config("mcp", type="remote")),
        Snippet("Codex", "~/.codex/config.toml", _codex_table(name, url, secret)),
        Snippet("curl", "to try it", curl_command(url, secret, "server_config", {})),
    ]


def claude_command(name: str, url: str, secret: str) -> str:
    command = ["claude", "mcp", "add", "--transport", "http", _server_name(name), url]
    return shlex.join(command + _header(secret))


def curl_command(url: str, secret: str, tool: str, arguments: dict[str, Any]) -> str:
    params = {"name": tool, "arguments": arguments}
    call = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    json_body = ["--header", "Content-Type: application/json", "--data", call]
    return shlex.join(["curl", url, *_header(secret), *json_body])


def _header(secret: str) -> list[str]:
    return ["--header", f"Authorization: Bearer {secret}"] if secret else []


def _codex_table(name: str, url: str, secret: str) -> str:
    lines = [f"[mcp_servers.{name}]", f"url = {json.dumps(url)}"]
    if secret:
        lines.append(f"http_headers = {{ Authorization = {json.dumps(f'Bearer {secret}')} }}")
    return "\n".join(lines)


def _server_name(name: str) -> str:
    """Clients put it into tool names, which allow little but letters and digits."""
    name = re.sub(r"[^A-Za-z0-9_]+", "-", name).strip("-")
    return name if "kafka" in name.lower() else f"kafka-{name}".rstrip("-")
