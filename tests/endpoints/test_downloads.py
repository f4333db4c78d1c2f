from urllib.parse import urlsplit

from tests.support.page_clients import logged_in


def test_an_owners_login_opens_an_export_only_while_they_may_use_its_endpoint(connect, topics):
    agent, topic = connect(), topics.create()
    topics.produce(topic, ["v"])
    result = agent.call("search_messages", topic=topic, output_file="out.jsonl")
    owner, path = logged_in(agent.token.user), urlsplit(result["download_url"]).path

    assert owner.get(path).status_code == 200
    agent.token.revoke(by="test")
    assert owner.get(path).status_code == 403
    agent.endpoint.granted_users.add(owner.user)
    assert owner.get(path).status_code == 200
