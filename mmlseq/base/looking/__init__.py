"""One look at every table, for clocks, ids and disorder that would otherwise go wrong in silence."""
