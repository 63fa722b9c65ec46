"""Hypotheses as arrays: passes over the data, estimates, and the length of the message."""

from mmlseq.engine.first_run import announce_compiling

announce_compiling()
