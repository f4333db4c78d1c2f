import json

from tests.support.agent import post_call
from tests.support.rows import unique
from tests.support.server import Server, run
from tests.support.services import postgresql
from tests.support.waiting import wait_until


def test_calls_are_refused_while_the_database_is_down_and_served_once_it_is_back(
    tmp_path, kafka, topics
):
    config = tmp_path / "kafka-mcp.json"
    config.write_text(json.dumps({"clusters": {"main": {"brokers": kafka.brokers}}}))
    topic = unique("topic")
    create = {"items": [{"topic": topic}], "confirm": True}

    with postgresql() as database:
        variables = {"DATABASE_URL": database.url, "CONFIG_FILE": config}
        printed = run(tmp_path, "token", "create", "--user=ci", "--endpoint=main", **variables)
        with Server(tmp_path, **variables) as server:

            def call(tool, arguments=None):
                return post_call(f"{server.url}/mcp/main", printed.stdout.strip(), tool, arguments)

            assert call("describe_topic", {"items": [{"topic": "nul\0"}]}).is_success
            assert "not_stored" not in server.log
            database.stop()
            refused = call("create_topic", create)
            assert refused.status_code == 503
            assert "database is unavailable" in refused.text
            assert topic not in topics.admin.list_topics(timeout=30).topics

            database.start()
            wait_until(lambda: call("server_config").is_success)
            assert (
                call("create_topic", create).json()["result"]["structuredContent"]["applied"] == 1
            )
