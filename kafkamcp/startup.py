"""Makes the database ready, so that no command needs an earlier set-up step."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.files import locks
from django.core.management import call_command
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor
from django.utils.crypto import salted_hmac

from kafkamcp.config.loading import load
from kafkamcp.config.overrides import row_overrides

ADVISORY_LOCK = int.from_bytes(b"kafkamcp")


# Open, and locked for sharing, for as long as this process runs.
_held_locks: list[IO[str]] = []


def prepare(*, serving: bool = False, load_config: bool = True) -> None:
    """Migrate, and load the config file if there is one."""
    try:
        with _one_process_at_a_time():
            _migrate()
            if not (load_config and settings.CONFIG_FILE):
                return
            if _overrides_agree():
                load(settings.CONFIG_FILE, settings.CONFIG)
            elif serving:
                raise ImproperlyConfigured(
                    f"A running process uses {settings.CONFIG_FILE} with other KAFKA_MCP_CLUSTERS_"
                    " or KAFKA_MCP_ENDPOINTS_ variables. Give this one its own KAFKA_MCP_DATA_DIR."
                )
    except OperationalError as error:
        raise ImproperlyConfigured(f"Cannot use the database: {error}") from None


def _migrate() -> None:
    if connection.vendor == "sqlite":
        # It holds sessions and search results, and its folder may be open to other users.
        with suppress(FileExistsError):
            Path(connection.settings_dict["NAME"]).touch(0o600, exist_ok=False)
    executor = MigrationExecutor(connection)
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        call_command("migrate", verbosity=0, interactive=False)


def _overrides_agree() -> bool:
    """Loading under other overrides would change a running process's brokers or policy."""
    ours = salted_hmac("kafkamcp.overrides", repr(row_overrides(os.environ))).hexdigest()
    name = hashlib.sha256(os.fsencode(settings.CONFIG_FILE or "")).hexdigest()[:12]
    lock = (settings.DATA_DIR / f"config-{name}.lock").open("a+")
    _held_locks.append(lock)
    if locks.lock(lock, locks.LOCK_EX | locks.LOCK_NB):
        lock.truncate(0)
        lock.write(ours)
    lock.seek(0)
    return lock.read() == ours and locks.lock(lock, locks.LOCK_SH)


@contextmanager
def _one_process_at_a_time() -> Iterator[None]:
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_lock(%s)", [ADVISORY_LOCK])
            try:
                yield
            finally:
                cursor.execute("SELECT pg_advisory_unlock(%s)", [ADVISORY_LOCK])
    else:
        with (settings.DATA_DIR / "startup.lock").open("w") as lock:
            locks.lock(lock, locks.LOCK_EX)
            yield
