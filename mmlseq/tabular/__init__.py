"""Tables as arrays of numbers or as sequences of symbols, for the tools that are built on models."""
