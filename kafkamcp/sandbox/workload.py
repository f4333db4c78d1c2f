"""Real producers and consumers, healthy or faulty, at set rates. One thread drives them all."""

import math
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from typing import Any, Protocol, Self, TypeVar

from confluent_kafka import Consumer, KafkaException, Message, Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

TICK_SECONDS = 0.2
TIMEOUT_SECONDS = 60
# The most that a broker allows by default.
TRANSACTION_TIMEOUT_SECONDS = 15 * 60

# The keywords of `Producer.produce`.
ProduceArguments = dict[str, Any]


class WorkloadClient(Protocol):
    def act(self, seconds: float) -> None:
        """Do what is due after so many seconds, without waiting."""

    def close(self) -> None: ...


A = TypeVar("A", bound=WorkloadClient)


class MessageRate:
    """Turns a rate into whole numbers of messages."""

    def __init__(self, per_second: float) -> None:
        self.per_second = per_second
        self._carried = 0.0

    def after(self, seconds: float) -> int:
        self._carried, whole = math.modf(self._carried + self.per_second * seconds)
        return int(whole)


class SteadyProducer:
    def __init__(
        self,
        producer: Producer,
        topic: str,
        per_second: float,
        entry: Callable[[int], ProduceArguments],
    ) -> None:
        self._producer, self._topic, self._entry = producer, topic, entry
        self._allowance, self._numbers = MessageRate(per_second), count()

    def act(self, seconds: float) -> None:
        for _ in range(self._allowance.after(seconds)):
            self._producer.produce(self._topic, **self._entry(next(self._numbers)))
        self._producer.poll(0)

    def close(self) -> None:
        self._producer.flush(1)


class ThrottledConsumer:
    """Commits what it has handled, and gets no further on a partition once a record fails."""

    def __init__(
        self, consumer: Consumer, per_second: float, fails_on: Callable[[Message], bool] | None
    ) -> None:
        self.consumer, self._fails_on = consumer, fails_on
        self._allowance = MessageRate(per_second)
        self._stuck: set[tuple[str | None, int | None]] = set()

    def act(self, seconds: float) -> None:
        due = self._allowance.after(seconds)
        for message in self.consumer.consume(due, 0) if due else ():
            place = (message.topic(), message.partition())
            if message.error() or place in self._stuck:
                continue
            if self._fails_on and self._fails_on(message):
                self._stuck.add(place)
            else:
                # The partition may have gone to another member meanwhile.
                with suppress(KafkaException):
                    self.consumer.store_offsets(message)

    def close(self) -> None:
        self.consumer.close()


class HungProducer:
    """Holds a transaction open, and opens another before the broker would abort it."""

    def __init__(
        self, settings: dict[str, Any], topic: str, entries: list[ProduceArguments]
    ) -> None:
        self._settings, self._topic, self._entries = settings, topic, entries
        self._open()

    def act(self, _seconds: float) -> None:
        # By the broker's clock, which also runs while a laptop sleeps.
        if time.time() - self._opened_at > 0.95 * TRANSACTION_TIMEOUT_SECONDS:
            self._open()

    def close(self) -> None:
        with suppress(KafkaException):
            self.producer.abort_transaction(5)

    def _open(self) -> None:
        """A new producer ends the old one's transaction, even if the broker has fenced that."""
        self._opened_at, self.producer = time.time(), Producer(self._settings)
        self.producer.init_transactions(TIMEOUT_SECONDS)
        self.producer.begin_transaction()
        for entry in self._entries:
            self.producer.produce(self._topic, **entry)
        self.producer.flush(TIMEOUT_SECONDS)


class Workload:
    def __init__(self, brokers: str) -> None:
        self.settings: dict[str, Any] = {"bootstrap.servers": brokers, "log_level": 0}
        self._producer = Producer(self.settings | {"enable.idempotence": True})
        self._clients: list[WorkloadClient] = []
        self._lock, self._ended = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="workload", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._thread.join()
        with ThreadPoolExecutor(max(1, len(self._clients))) as threads:
            list(threads.map(lambda client: client.close(), self._clients))

    def create_topics(self, partitions: dict[str, int]) -> None:
        admin = AdminClient(self.settings)
        wanted = [NewTopic(name, number) for name, number in partitions.items()]
        for created in admin.create_topics(wanted).values():
            created.result(TIMEOUT_SECONDS)

    def produce(self, topic: str, entries: Iterable[ProduceArguments]) -> None:
        for entry in entries:
            self._producer.produce(topic, **entry)
        self._producer.flush(TIMEOUT_SECONDS)

    def traffic(
        self, topic: str, per_second: float, entry: Callable[[int], ProduceArguments]
    ) -> SteadyProducer:
        return self.add(SteadyProducer(self._producer, topic, per_second, entry))

    def reader(
        self,
        group: str,
        topic: str,
        *,
        client_id: str = "worker-1",
        per_second: float = 5000,
        fails_on: Callable[[Message], bool] | None = None,
        assign: Iterable[int] = (),
        settings: dict[str, Any] | None = None,
    ) -> ThrottledConsumer:
        """It joins the group, unless it is given partitions to `assign` to itself."""
        own = {
            "group.id": group,
            "client.id": client_id,
            "auto.offset.reset": "earliest",
            "enable.auto.offset.store": False,
            "auto.commit.interval.ms": 500,
            # With large fetches, a slow reader would dwell on one partition for minutes.
            "max.partition.fetch.bytes": 1024 if per_second < 100 else 2**20,
            "queued.min.messages": max(10, int(per_second)),
            "fetch.queue.backoff.ms": 100,
        }
        consumer = Consumer(self.settings | own | (settings or {}))
        if partitions := [TopicPartition(topic, number) for number in assign]:
            consumer.assign(partitions)
        else:
            consumer.subscribe([topic])
        return self.add(ThrottledConsumer(consumer, per_second, fails_on))

    def hang(
        self, transactional_id: str, topic: str, entries: list[ProduceArguments]
    ) -> HungProducer:
        own = {
            "transactional.id": transactional_id,
            "transaction.timeout.ms": TRANSACTION_TIMEOUT_SECONDS * 1000,
        }
        return self.add(HungProducer(self.settings | own, topic, entries))

    def add(self, client: A) -> A:
        with self._lock:
            self._clients.append(client)
        return client

    def remove(self, client: WorkloadClient) -> None:
        with self._lock:
            self._clients.remove(client)
        client.close()

    def _run(self) -> None:
        last = time.monotonic()
        while not self._ended.wait(TICK_SECONDS):
            # After a long pause, such as a laptop's sleep, clients do not catch up.
            seconds, last = min(time.monotonic() - last, 2.0), time.monotonic()
            with self._lock:
                for client in self._clients:
                    client.act(seconds)
