"""Names the cause of a group's lag. Only the `read_` modules do I/O; the checks are pure."""
