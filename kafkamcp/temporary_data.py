"""Keeps the demo, the tests and the benchmarks away from the user's own data and clusters.

Call these before the settings load.
"""

import atexit
import os
import shutil
import socket
import tempfile
from pathlib import Path

USUAL_PORT = 8090
_STORAGE_VARIABLES = (
    *("DATABASE_URL", "REDIS_URL", "KAFKA_MCP_DATA_DIR"),
    *("KAFKA_MCP_OUTPUT_DIR", "KAFKA_MCP_EXPORT_STORAGE"),
)


def use_temporary_data(purpose: str) -> Path:
    """A data directory that lasts until exit, and none of the user's stores or config file."""
    data_dir = tempfile.mkdtemp(prefix=f"kafkamcp-{purpose}-")
    atexit.register(shutil.rmtree, data_dir, ignore_errors=True)
    for variable in _STORAGE_VARIABLES:
        os.environ.pop(variable, None)
        os.environ.pop(f"{variable}_FILE", None)
    os.environ |= {"KAFKA_MCP_DATA_DIR": data_dir, "CONFIG_FILE": os.devnull}
    return Path(data_dir)


def use_free_address() -> None:
    """The usual port if it is free, unless the user has chosen an address."""
    try:
        listener = socket.create_server(("127.0.0.1", USUAL_PORT))
    except OSError:
        listener = socket.create_server(("127.0.0.1", 0))
    with listener:
        os.environ.setdefault("KAFKA_MCP_HTTP_ADDRESS", f"127.0.0.1:{listener.getsockname()[1]}")
