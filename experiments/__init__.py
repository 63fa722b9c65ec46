"""The experiments and benchmarks. Run one as ``python -m experiments.NAME``."""
