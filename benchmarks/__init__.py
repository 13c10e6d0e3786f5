"""Benchmarks. Run one from the root of a checkout, as `python -m benchmarks.pooling`."""
