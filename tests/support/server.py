"""`kafka-mcp` as a user runs it: a process of its own."""

import os
import socket
import subprocess
import sys
from pathlib import Path

from kafkamcp.sandbox.ports import free_port
from tests.support.waiting import wait_until

KAFKA_MCP = [sys.executable, "-m", "kafkamcp"]
CHECKOUT = Path(__file__).parents[2]


def environment(data_dir, **variables):
    """A `data_dir` of None leaves the choice to the program."""
    merged = os.environ | {"PYTHONPATH": CHECKOUT, "KAFKA_MCP_DATA_DIR": data_dir} | variables
    return {name: str(value) for name, value in merged.items() if value is not None}


def run(data_dir, *arguments, check=True, **variables):
    finished = subprocess.run(
        [*KAFKA_MCP, *arguments],
        env=environment(data_dir, **variables),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert not (check and finished.returncode), finished.stderr
    return finished


class Server:
    """`kafka-mcp --server` on a free loopback port. Keywords are environment variables."""

    def __init__(self, data_dir, **variables):
        self.data_dir = Path(data_dir)
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.log_file = self.data_dir / f"server-{self.port}.log"
        address = {"KAFKA_MCP_HTTP_ADDRESS": f"127.0.0.1:{self.port}"}
        self.environment = environment(data_dir, **address | variables)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self.data_dir.mkdir(parents=True, exist_ok=True)
        with self.log_file.open("a") as log:
            self.process = subprocess.Popen(
                [*KAFKA_MCP, "--server"], env=self.environment, stdout=log, stderr=log
            )
        wait_until(self._answers, timeout=120)

    def stop(self):
        self.process.terminate()
        try:
            self.process.wait(40)
        finally:
            self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()

    @property
    def log(self):
        return self.log_file.read_text()

    def _answers(self):
        assert self.process.poll() is None, self.log
        with socket.socket() as visitor:
            return visitor.connect_ex(("127.0.0.1", self.port)) == 0
