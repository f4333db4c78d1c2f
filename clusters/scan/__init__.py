"""The one scan engine, which searches, jobs and exports share. It imports no Django.

`plan` fixes the window, `planner` divides it into rounds, and `scanner` has each round read by the
processes of the `pool`, which run `scan_chunk`. Only those processes ever run a script.
"""
