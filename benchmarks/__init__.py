"""Timings through the public calls, beside each peer. Run `python -m benchmarks [section ...]`."""
