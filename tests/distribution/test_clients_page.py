"""Every snippet in docs/clients.md parses, and says the same thing in its client's words."""

import json
import re
import shlex
import tomllib

import pytest

from tests.support.server import CHECKOUT

URL = "https://kafka-mcp.example.com/mcp/prod"
COMMAND = ["/path/to/kafka-mcp", "--endpoint", "prod"]
VARIABLES = {"CONFIG_FILE": "/path/to/kafka-mcp.yaml"}

SERVERS_KEY = {
    "Claude Code": "mcpServers",
    "Claude Desktop": "mcpServers",
    "Cursor": "mcpServers",
    "VS Code": "servers",
    "Codex": "mcp_servers",
    "opencode": "mcp",
    "Kilo Code": "mcp",
}

PAGE = (CHECKOUT / "docs/clients.md").read_text()
SNIPPETS = {
    client: re.findall(r"(?ms)^```(\w+)\n(.*?)^```$", text)
    for client, text in re.findall(r"(?ms)^## (.*?)$(.*?)(?=^## |\Z)", PAGE)
}


def test_every_snippet_is_under_a_known_client():
    assert SNIPPETS.keys() == SERVERS_KEY.keys()
    assert 2 * sum(map(len, SNIPPETS.values())) == PAGE.count("```")


@pytest.mark.parametrize("client", SERVERS_KEY)
def test_a_client_has_snippets_for_both_transports(client):
    servers = [_parse(client, language, text) for language, text in SNIPPETS[client]]

    assert set(map(_transport, servers)) == {"http", "stdio"}


def _parse(client, language, text):
    if language == "sh":
        return _parse_claude_command(shlex.split(text.replace("\\\n", "")))
    document = {"json": json.loads, "toml": tomllib.loads}[language](text)
    return document[SERVERS_KEY[client]]["kafka"]


def _parse_claude_command(words):
    assert words[:3] == ["claude", "mcp", "add"]
    # --env and --header take any number of values, so neither may come just before the name.
    match words[3:]:
        case ["--transport", "http", "kafka", url, "--header", header]:
            return {"url": url, "headers": dict([header.split(": ")])}
        case ["--env", variable, "--transport", "stdio", "kafka", "--", *command]:
            return {"command": command, "environment": dict([variable.split("=")])}
    return words


def _transport(server):
    match server:
        case {"url": url, "headers": {"Authorization": credentials}}:
            assert (url, credentials.split()[0]) == (URL, "Bearer")
        case {"url": url, "bearer_token_env_var": "KAFKA_TOKEN"}:
            assert url == URL
        case {"args": ["-y", "mcp-remote", url, "--header", header], "env": variables}:
            assert (url, header) == (URL, "Authorization:${AUTHORIZATION}")
            assert variables["AUTHORIZATION"].startswith("Bearer ")
        case {"command": str(program), "args": arguments, "env": variables}:
            assert ([program, *arguments], variables) == (COMMAND, VARIABLES)
            return "stdio"
        case {"command": list(command), "environment": variables}:
            assert (command, variables) == (COMMAND, VARIABLES)
            return "stdio"
        case _:
            pytest.fail(f"neither HTTP nor stdio: {server}")
    return "http"
