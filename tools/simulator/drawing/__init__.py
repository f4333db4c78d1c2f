"""From a snapshot of a real cluster to the size and actions that draw it. Nothing here does I/O."""
