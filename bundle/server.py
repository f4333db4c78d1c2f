"""The bundle's entry point: the manifest has to name a file."""

from kafkamcp.cli import main

if __name__ == "__main__":
    main()
