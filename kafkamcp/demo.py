"""Keeps the demo away from the user's own data. Runs before the settings load."""

import atexit
import os
import shutil
import socket
import tempfile

USUAL_PORT = 8090


def isolate() -> None:
    data_dir = tempfile.mkdtemp(prefix="kafkamcp-demo-")
    atexit.register(shutil.rmtree, data_dir, ignore_errors=True)
    for variable in ("DATABASE_URL", "REDIS_URL"):
        os.environ[variable] = ""
        os.environ.pop(f"{variable}_FILE", None)
    os.environ |= {"KAFKA_MCP_DATA_DIR": data_dir, "CONFIG_FILE": os.devnull}
    os.environ.setdefault("KAFKA_MCP_HTTP_ADDRESS", f"127.0.0.1:{_free_port()}")


def _free_port() -> int:
    try:
        listener = socket.create_server(("127.0.0.1", USUAL_PORT))
    except OSError:
        listener = socket.create_server(("127.0.0.1", 0))
    with listener:
        return int(listener.getsockname()[1])
