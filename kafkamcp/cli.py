"""`kafka-mcp`: stdio by default, `--server`, or any management command."""

import argparse
import atexit
import ctypes
import gc
import os
import sys
from contextlib import suppress

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line
from django.db import connection

from kafkamcp import __version__
from kafkamcp.config.files import find_config_file
from kafkamcp.temporary_data import use_free_address, use_temporary_data

SUBCOMMANDS = """\
subcommands (each has its own --help):
  demo              a throwaway Kafka with sample data and incidents, and the server
  sandbox           a throwaway Kafka and schema registry
  token create      print a new access token
  config            check, import or export a config file
  worker            run background jobs and the lag collector
  beat              schedule periodic work, once per scaled-out installation
  secrets rotate    encrypt stored secrets again with the current key
  createsuperuser   add a login for the admin
  changepassword    set a login's password
  help              list every management command
"""


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "kafkamcp.settings")
    # At the default threshold, the collector spends a tenth of start-up walking fresh modules.
    gc.set_threshold(50_000)
    _return_large_blocks_when_freed()
    arguments = sys.argv[1:]
    if not arguments or arguments[0].startswith("-"):
        arguments = _command_for_flags(arguments)
    elif arguments[0] == "demo":
        use_temporary_data("demo")
        use_free_address()
    elif arguments[0] == "config":
        arguments = _choose_config_file(arguments)
    try:
        django.setup()
        if connection.vendor == "postgresql":
            # Left to the garbage collector, it prints a traceback on newer Pythons.
            atexit.register(connection.close_pool)  # type: ignore[attr-defined]
        execute_from_command_line(["kafka-mcp", *arguments])
    except ImproperlyConfigured as error:
        sys.exit(f"kafka-mcp: {error}")
    except OSError as error:
        if error.filename is None:
            raise
        sys.exit(f"kafka-mcp: Cannot use {error.filename}: {error.strerror}.")


def _return_large_blocks_when_freed() -> None:
    """By default glibc keeps freed blocks of up to 32 MB for each thread, such as large records."""
    m_trim_threshold, m_mmap_threshold = -1, -3
    # Other C libraries may lack the function.
    with suppress(AttributeError):
        set_option = ctypes.CDLL(None).mallopt
        # An ordinary fetch is smaller, and is quicker in memory that is reused.
        set_option(m_mmap_threshold, 5 * 2**20)
        set_option(m_trim_threshold, 16 * 2**20)


def _choose_config_file(arguments: list[str]) -> list[str]:
    """The file decides the data directory, so this cannot wait until the settings have loaded."""
    match arguments[1:]:
        case ["check", file] if not file.startswith("-"):
            os.environ["CONFIG_FILE"] = file
        case ["import", *rest]:
            # Imported rows are for a server that runs without the file.
            found = None if rest else find_config_file()
            os.environ["CONFIG_FILE"] = os.devnull
            return [*arguments, str(found)] if found else arguments
    return arguments


def _command_for_flags(flags: list[str]) -> list[str]:
    parser = argparse.ArgumentParser(
        prog="kafka-mcp",
        description="Lets AI agents debug Apache Kafka over MCP. Serves stdio by default.",
        epilog=SUBCOMMANDS,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=__version__)
    parser.add_argument(
        "--server",
        nargs="?",
        const="true",
        default="false",
        choices=["true", "false"],
        help="serve the admin, the audit page and every endpoint over HTTP",
    )
    parser.add_argument(
        "--endpoint",
        default="",
        metavar="NAME",
        help="the one to serve over stdio; --server ignores it",
    )
    options = parser.parse_args(flags)
    return ["serve"] if options.server == "true" else ["stdio", f"--endpoint={options.endpoint}"]
