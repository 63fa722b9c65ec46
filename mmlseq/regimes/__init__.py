"""Regimes: the few slow states above the many classes."""
