"""A member of a streams-protocol group (KIP-1071). Only Kafka Streams has a client for those."""

import sys
import tempfile
import uuid
import zipfile
from functools import cache
from pathlib import Path
from unittest.mock import patch

from kafka import KafkaAdminClient
from kafka.protocol.api_message import ApiMessage

from kafkamcp.sandbox.distribution import KAFKA_VERSION, jars


class StreamsMember:
    """It takes whatever tasks it is given, and reads nothing."""

    def __init__(self, brokers, group, sources, client_id):
        self._client = KafkaAdminClient(bootstrap_servers=brokers, client_id=client_id)
        self._group, self._sources = group, sources
        self._id, self._epoch = str(uuid.uuid4()), 0

    def __enter__(self):
        request, _ = _heartbeat_classes()
        only = request.Topology.Subtopology(subtopology_id="0", source_topics=self._sources)
        self.heartbeat(
            topology=request.Topology(epoch=0, subtopologies=[only]),
            rebalance_timeout_ms=60_000,
            process_id=self._id,
            active_tasks=[],
            standby_tasks=[],
            warmup_tasks=[],
        )
        return self

    def __exit__(self, *_):
        self._epoch = -1
        self.heartbeat()
        self._client.close()

    def heartbeat(self, **fields):
        request, _ = _heartbeat_classes()
        beat = request[0](
            group_id=self._group, member_id=self._id, member_epoch=self._epoch, **fields
        )
        manager = self._client._manager
        coordinator = manager.run(self._client._find_coordinator_id, self._group)
        response = manager.run(manager.send, beat, coordinator)
        assert response.error_code == 0, response
        self._epoch = response.member_epoch


@cache
def _heartbeat_classes():
    """From the layouts in Kafka's own jar, which kafka-python reads only from a package."""
    names = ["StreamsGroupHeartbeatRequest", "StreamsGroupHeartbeatResponse"]
    with (
        zipfile.ZipFile(jars() / f"kafka-clients-{KAFKA_VERSION}.jar") as jar,
        tempfile.TemporaryDirectory() as root,
        patch.object(sys, "path", [root, *sys.path]),
    ):
        package = Path(root, "streams_layouts")
        package.mkdir()
        for name in names:
            (package / f"{name}.json").write_bytes(jar.read(f"common/message/{name}.json"))
        return [type(ApiMessage)(name, (ApiMessage,), {}, load_json=package.name) for name in names]
