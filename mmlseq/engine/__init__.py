"""Hypotheses as arrays: passes over the data, estimates, and the length of the message."""
