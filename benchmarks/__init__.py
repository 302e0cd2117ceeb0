"""Measurements against the best-tuned peers. Run them with ``python -m benchmarks``."""
