"""One Kafka server process: a broker, a controller or both."""

import shutil
import signal
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path

from kafkamcp.sandbox.distribution import SandboxError, formatted_storage, java_command

READY = b"Kafka Server started"
START_TIMEOUT = 180
STOP_TIMEOUT = 30
LOGGING = (
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
)


@dataclass
class Node:
    id: int
    directory: Path
    ports: dict[str, int]
    _process: subprocess.Popen[bytes] | None = field(default=None, init=False)

    @property
    def log(self) -> Path:
        return self.directory / "server.log"

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def format(self, cluster_id: str, config: dict[str, str]) -> None:
        data = self.directory / "data"
        if "controller" in config["process.roles"]:
            shutil.copytree(formatted_storage(), data)
        else:
            data.mkdir(parents=True)
        identity = {"version": "1", "cluster.id": cluster_id, "node.id": str(self.id)}
        _write_properties(data / "meta.properties", identity)
        _write_properties(
            self.directory / "server.properties",
            {"node.id": str(self.id), "log.dirs": str(data), **config},
        )

    def start(self, java_options: tuple[str, ...], process_group: int) -> None:
        with self.log.open("wb") as log:
            self._process = subprocess.Popen(
                [*java_command("kafka.Kafka", *java_options, *LOGGING), "server.properties"],
                cwd=self.directory,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=process_group,
            )

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + START_TIMEOUT
        while READY not in self.log.read_bytes():
            if not self.running or time.monotonic() > deadline:
                lines = self.log.read_text(errors="replace").splitlines()
                last = "\n".join([line for line in lines if not line.startswith("\t")][-10:])
                raise SandboxError(f"Kafka node {self.id} did not start. Its log ends:\n{last}")
            time.sleep(0.05)

    def send(self, number: signal.Signals) -> None:
        if self._process:
            self._process.send_signal(number)

    def stop(self) -> None:
        if self._process:
            self.send(signal.SIGCONT)
            self.send(signal.SIGTERM)
            try:
                self._process.wait(STOP_TIMEOUT)
            except subprocess.TimeoutExpired:
                self.kill()

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()


def _write_properties(path: Path, properties: dict[str, str]) -> None:
    lines = (f"{key}={value}".encode("unicode_escape") for key, value in properties.items())
    path.write_bytes(b"\n".join(lines))
