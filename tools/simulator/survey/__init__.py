"""Takes the snapshot of a real cluster. It only asks for metadata, and reads no record."""
