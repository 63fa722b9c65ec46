"""Readers, which turn files into tables."""
