"""The one scan engine, which searches, jobs and exports share. It imports no Django.

`planner` decides what to read, and `scanner` has it read by the processes of the `pool`, each of
which runs `portion`. Only those processes ever run a script.
"""

from clusters.scan.scripts import filter_rows

__all__ = ["filter_rows"]
