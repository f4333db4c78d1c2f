"""Apache Kafka's own jars and a Java to run them, fetched once into the user's cache."""

import fcntl
import logging
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

import platformdirs

logger = logging.getLogger(__name__)

KAFKA_VERSION = "4.4.0"
MINIMUM_JAVA = 17
ARTIFACTS = (
    f"org.apache.kafka:kafka_2.13:{KAFKA_VERSION}",
    f"org.apache.kafka:kafka-tools:{KAFKA_VERSION}",
    "org.slf4j:slf4j-simple:1.7.36",
)
QUICK_START = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData")


class SandboxError(Exception):
    """The sandbox cannot run. The message is for the user."""


def jars() -> Path:
    return _cached("libs", _fetch_jars)


def java_command(main_class: str, *options: str) -> list[str]:
    return [str(_java()), *options, "-cp", f"{jars()}/*", main_class]


def tool_command(name: str) -> list[str]:
    """The command line of one of Kafka's tools, such as TopicCommand. Append its arguments."""
    package = "org.apache.kafka.tools"
    if name == "ConsumerGroupCommand":
        package += ".consumer.group"
    return java_command(f"{package}.{name}", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn")


def formatted_storage() -> Path:
    """A controller's directory as `kafka-storage format` leaves it. Copying one saves a JVM."""
    return _cached("storage", _format_storage)


@cache
def _java() -> Path:
    from jgo.util.java import JavaLocator

    try:
        return JavaLocator(java_version=MINIMUM_JAVA).locate()
    except Exception as error:
        raise SandboxError(
            f"The sandbox needs Java {MINIMUM_JAVA} or newer, and could not download it. "
            "Install Java, or set JAVA_HOME."
        ) from error


def _cached(name: str, build: Callable[[Path], None]) -> Path:
    """Build a cache entry once, whole or not at all, however many sandboxes start together."""
    root = platformdirs.user_cache_path("kafkamcp") / f"kafka-{KAFKA_VERSION}"
    root.mkdir(parents=True, exist_ok=True)
    entry = root / name
    with (root / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not entry.exists():
            with tempfile.TemporaryDirectory(dir=root) as scratch:
                build(Path(scratch, name))
                Path(scratch, name).rename(entry)
    return entry


def _fetch_jars(target: Path) -> None:
    import jgo

    logger.warning("Downloading Apache Kafka %s (55 MB). This happens once.", KAFKA_VERSION)
    try:
        environment = jgo.build("+".join(ARTIFACTS), cache_dir=target.with_name("jgo"))
    except (OSError, RuntimeError) as error:
        raise SandboxError(
            f"The sandbox could not download Apache Kafka from Maven Central: {error}"
        ) from error
    target.mkdir()
    for jar in environment.all_jars:
        shutil.copy(jar, target)


def _format_storage(target: Path) -> None:
    settings = target.with_name("format.properties")
    settings.write_text(
        "process.roles=controller\nnode.id=1\ncontroller.quorum.voters=1@127.0.0.1:1\n"
        "controller.listener.names=CONTROLLER\nlisteners=CONTROLLER://127.0.0.1:1\n"
        f"log.dirs={target.name}\n"
    )
    command = java_command("kafka.tools.StorageTool", *QUICK_START)
    command += ["format", "--cluster-id", "template", "--config", settings.name]
    result = subprocess.run(command, cwd=target.parent, capture_output=True, text=True)
    if result.returncode:
        raise SandboxError(f"Kafka could not format its storage: {result.stderr.strip()}")
