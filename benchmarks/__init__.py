"""Timings of the product beside its peers. Run `python -m benchmarks --help`."""
