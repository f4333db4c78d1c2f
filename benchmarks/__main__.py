"""Runs benchmark suites and prints their tables as Markdown.

A suite is a module of this package with a function `run(bench)`.
"""

import argparse
import logging
import os
import pkgutil
import signal
import sys
from importlib import import_module
from pathlib import Path

import django

from kafkamcp.temporary_data import use_temporary_data
from tests.support.commits import RELEASED

SUITES = sorted(
    {module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])}
    - {"__main__", "harness"}
)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"of {', '.join(SUITES)}; by default all")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the amount of data")
    parser.add_argument("--rows", default="", help="only rows whose name matches this pattern")
    parser.add_argument("--repeat", type=int, default=3, help="runs per figure; the median counts")
    parser.add_argument("--against", nargs="+", default=[RELEASED], help="for the suite commits")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"there is no suite {', '.join(sorted(unknown))}")
    if options.scale <= 0 or options.repeat < 1:
        parser.error("--scale and --repeat must be positive")
    return options


def main() -> None:
    options = parse_options()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    data_dir = use_temporary_data("bench")
    os.environ["DJANGO_SETTINGS_MODULE"] = "kafkamcp.settings"
    django.setup()
    logging.disable(logging.INFO)

    from benchmarks.harness.bench import Bench, machine

    print(machine(), flush=True)
    with Bench(data_dir, options.scale, options.rows, options.repeat, options.against) as bench:
        for suite in options.suites or SUITES:
            import_module(f"benchmarks.{suite}").run(bench)


if __name__ == "__main__":
    main()
