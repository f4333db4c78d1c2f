import json
import subprocess

from django.conf import settings

from audit.rate_limit import BURST
from tests.support.rows import add_endpoint, calls_on
from tests.support.server import KAFKA_MCP, environment


def test_lines_that_are_not_requests_are_audited_but_cannot_fill_the_table(cluster):
    endpoint = add_endpoint(cluster)
    call = {"name": "delete_topic", "arguments": {"items": [{"topic": "payments"}]}}
    batch = [{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}]
    lines = [json.dumps(batch), *["{secret"] * (BURST + 50)]

    subprocess.run(
        [*KAFKA_MCP, "--endpoint", endpoint.name],
        env=environment(settings.DATA_DIR),
        input="\n".join(lines).encode(),
        capture_output=True,
        check=True,
    )

    *others, first = calls_on(endpoint)
    assert (first.action, first.outcome, first.targets) == ("JSON-RPC batch", "error", "payments")
    assert {record.error for record in others} == {"The line is not valid JSON-RPC."}
    assert BURST - 1 <= len(others) <= BURST + 1
