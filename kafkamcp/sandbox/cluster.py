import base64
import shutil
import signal
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from kafkamcp.sandbox import broker_settings, cleanup
from kafkamcp.sandbox.distribution import QUICK_START
from kafkamcp.sandbox.node import Node
from kafkamcp.sandbox.ports import HOST, free_port
from kafkamcp.sandbox.registry import Registry

CONTROLLER_ID = 100


class Sandbox:
    """A Kafka cluster that lives as long as a `with` block. Broker ids count from 1.

    One broker is its own controller. More get a separate one, so any of them may be stopped.
    `listeners` adds to the plaintext one, as name and security protocol, and `advertised` has a
    listener announce an address that is not its own. `broker_config` wins over the sandbox's
    settings. `benchmark` trades a quick start for full speed.
    """

    def __init__(
        self,
        brokers: int = 1,
        *,
        registry: bool = False,
        broker_config: Mapping[str, str] | None = None,
        listeners: Mapping[str, str] | None = None,
        advertised: Mapping[str, str] | None = None,
        benchmark: bool = False,
        heap_mb: int | None = None,
    ) -> None:
        self.broker_ids = tuple(range(1, brokers + 1))
        self.schema_registry: str | None = None
        self._wants_registry = registry
        self._config = {**broker_settings.defaults(brokers), **(broker_config or {})}
        self._listeners = {"PLAINTEXT": "PLAINTEXT", **(listeners or {})}
        self._advertised = dict(advertised or {})
        heap = f"-Xmx{heap_mb or (2048 if benchmark else 1024)}m"
        self._java_options = (heap,) if benchmark else (heap, "-Xms256m", *QUICK_START)
        self._nodes: dict[int, Node] = {}

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            directory = Path(tempfile.mkdtemp(prefix="kafkamcp-sandbox-"))
            stack.callback(shutil.rmtree, directory, ignore_errors=True)
            command = [sys.executable, "-I", "-S", cleanup.__file__, str(directory)]
            self._cleanup_process = stack.enter_context(
                subprocess.Popen(command, stdin=subprocess.PIPE, process_group=0)
            )
            self._format(directory)
            for node in self._nodes.values():
                stack.callback(node.kill)
            if self._wants_registry:
                self.schema_registry = stack.enter_context(Registry()).url
            self.restore()
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    @property
    def brokers(self) -> str:
        return ",".join(self.address(broker_id) for broker_id in self.broker_ids)

    def address(self, broker_id: int = 1, listener: str = "PLAINTEXT") -> str:
        return f"{HOST}:{self._nodes[broker_id].ports[listener]}"

    def stop_broker(self, broker_id: int) -> None:
        """Shut down in order: other brokers lead its partitions by the time this returns."""
        self._nodes[broker_id].stop()

    def kill_broker(self, broker_id: int) -> None:
        """Crash: the cluster notices only when the broker's session times out."""
        self._nodes[broker_id].kill()

    def freeze_broker(self, broker_id: int) -> None:
        """Hang: the broker's port accepts connections and nothing answers."""
        self._nodes[broker_id].send(signal.SIGSTOP)

    def thaw_broker(self, broker_id: int) -> None:
        self._nodes[broker_id].send(signal.SIGCONT)

    def restore(self) -> None:
        """Resume every frozen broker and start every stopped one."""
        nodes = self._nodes.values()
        for node in nodes:
            if node.running:
                node.send(signal.SIGCONT)
            else:
                node.start(self._java_options, self._cleanup_process.pid)
        for node in nodes:
            node.wait_until_ready()

    def _format(self, directory: Path) -> None:
        ports = {
            broker_id: {name: free_port() for name in self._listeners}
            for broker_id in self.broker_ids
        }
        controller_id = CONTROLLER_ID if len(ports) > 1 else 1
        controller_port = ports.setdefault(controller_id, {})["CONTROLLER"] = free_port()
        protocols = {**self._listeners, "CONTROLLER": "PLAINTEXT"}
        cluster_id = base64.b64encode(uuid.uuid4().bytes, b"xy").decode().rstrip("=")
        for node_id, own in ports.items():
            roles = {"broker": node_id in self.broker_ids, "controller": node_id == controller_id}
            bound = {name: f"{HOST}:{port}" for name, port in own.items()}
            config = {
                "process.roles": ",".join(role for role, held in roles.items() if held),
                "listeners": _listener_list(bound),
                "advertised.listeners": _listener_list(
                    {name: self._advertised.get(name, address) for name, address in bound.items()}
                ),
                "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
                "controller.listener.names": "CONTROLLER",
                "controller.quorum.voters": f"{controller_id}@{HOST}:{controller_port}",
            }
            self._nodes[node_id] = Node(node_id, directory / str(node_id), own)
            self._nodes[node_id].format(cluster_id, config | self._config)


def _listener_list(addresses: dict[str, str]) -> str:
    return ",".join(f"{name}://{address}" for name, address in addresses.items())
