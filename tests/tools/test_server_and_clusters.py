import json

from kafkamcp.sandbox.ports import free_port
from tests.support.agent import Agent
from tests.support.rows import add_cluster, add_endpoint


def test_two_endpoints_of_one_cluster_report_their_own_policies(connect, kafka):
    masking = [{"topic": "users-*", "fields": "card.number\nemail", "action": "hash"}]
    guarded = connect(read_only=True, approval=True, masking=masking, description="For on-call.")

    open_config, config = connect().call("server_config"), guarded.call("server_config")

    assert config["cluster"] == open_config["cluster"]
    assert config["brokers"] == kafka.brokers.split(",")
    assert (config["authentication"], config["tls"]) == ("none", False)
    assert (config["read_only"], config["approval_required"]) == (True, True)
    assert (open_config["read_only"], open_config["approval_required"]) == (False, False)
    assert config["description"] == "For on-call."
    assert config["masking"] == [
        {"topic": "users-*", "fields": ["card.number", "email"], "action": "hash"}
    ]
    assert set(config["tools"]) < set(open_config["tools"])


def test_list_clusters_shows_what_the_caller_may_use_and_survives_a_dead_one(
    connect, cluster, kafka
):
    dead = add_endpoint(add_cluster(f"127.0.0.1:{free_port()}"))
    hidden = add_endpoint(add_cluster(kafka.brokers))

    answer = connect(read_only=True, also=[dead]).call("list_clusters")

    found = {entry.pop("name"): entry for entry in answer["clusters"]}
    assert found[dead.cluster.name] == {"connected": False, "read_only": False}
    assert found[cluster.name]["connected"] is True
    assert hidden.cluster.name not in found
    assert list(found) == sorted(found)
    assert "127.0.0.1" not in json.dumps(answer)


def test_a_caller_without_a_token_sees_only_open_endpoints(server, kafka):
    open_to_all = add_endpoint(add_cluster(kafka.brokers), auth="none", read_only=True)
    add_endpoint(open_to_all.cluster)

    with Agent.over_http(server.url + open_to_all.path) as agent:
        clusters = agent.call("list_clusters")["clusters"]

    assert {"name": open_to_all.cluster.name, "connected": True, "read_only": True} in clusters
