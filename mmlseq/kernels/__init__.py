"""Compiled inference and coding loops, which see only arrays."""
