from confluent_kafka import Producer

from kafkamcp.sandbox.workload import TRANSACTION_TIMEOUT_SECONDS, Workload
from tests.support.rows import unique
from tests.support.waiting import wait_until


def test_a_hung_transaction_comes_back_after_a_sleep_in_which_it_was_aborted(agent, kafka, topics):
    topic, name = topics.create(), unique("writer")

    def blocked():
        return agent.one("open_transactions", topic=topic)["blocked"]

    with Workload(kafka.brokers) as workload:
        hung = workload.hang(name, topic, [{"value": "x"}])
        Producer(topics.settings | {"transactional.id": name}).init_transactions(60)
        wait_until(lambda: not blocked())

        hung._opened_at -= TRANSACTION_TIMEOUT_SECONDS

        assert wait_until(blocked)
