#!/usr/bin/env python
from kafkamcp.cli import main

if __name__ == "__main__":
    main()
