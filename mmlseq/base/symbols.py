"""Symbols with a meaning of their own."""

END = "<end>"
"""Closes a sequence of symbols. Nothing follows it."""
