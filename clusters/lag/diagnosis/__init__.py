"""Names the cause of a group's lag. Only `gathering` does I/O; the checks are pure."""
