"""A real PostgreSQL and a real Redis on loopback, from the system's packages."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg

from kafkamcp.sandbox.ports import free_port
from tests.support.waiting import wait_until


class Service:
    """A process that a test may stop and start again on the same port."""

    def __init__(self, command, ready, stop_signal=signal.SIGKILL, **options):
        self._command, self._ready, self._signal, self._options = (
            command,
            ready,
            stop_signal,
            options,
        )

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(self._command, **quiet, **self._options)
        wait_until(lambda: self.process.poll() is not None or self._ready())
        assert self.process.poll() is None, f"{self._command[0]} did not start"

    def stop(self):
        self.process.send_signal(self._signal)
        self.process.wait(60)


@contextmanager
def redis(pem_file=None):
    """Keeps nothing across a restart. Its address is `.url`. A key and certificate mean TLS."""
    port = free_port()

    def ready():
        with socket.socket() as visitor:
            return visitor.connect_ex(("127.0.0.1", port)) == 0

    command = ["redis-server", "--bind", "127.0.0.1", "--save", ""]
    if pem_file:
        command += ["--port", "0", "--tls-port", str(port), "--tls-auth-clients", "no"]
        command += ["--tls-cert-file", pem_file, "--tls-key-file", pem_file]
    else:
        command += ["--port", str(port)]
    with Service(command, ready) as service:
        service.url = f"{'rediss' if pem_file else 'redis'}://127.0.0.1:{port}/0"
        yield service


@contextmanager
def postgresql():
    """Its address is `.url`."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = Path(debian[-1] if debian else shutil.which("initdb") or "initdb")
    # PostgreSQL refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    port = free_port()
    url = f"postgres://kafkamcp@127.0.0.1:{port}/postgres"

    def ready():
        with suppress(psycopg.OperationalError), psycopg.connect(url):
            return True

    with tempfile.TemporaryDirectory(prefix="kafkamcp-postgresql-") as folder:
        if user:
            shutil.chown(folder, user)
        options = {"user": user, "cwd": folder}
        subprocess.run(
            [initdb, "-D", folder, "-U", "kafkamcp", "-A", "trust", "-E", "UTF8", "--no-sync"],
            check=True,
            capture_output=True,
            **options,
        )
        command = [initdb.with_name("postgres"), "-D", folder, "-F", "-h", "127.0.0.1", "-k", ""]
        with Service([*command, "-p", str(port)], ready, signal.SIGINT, **options) as service:
            service.url = url
            yield service
