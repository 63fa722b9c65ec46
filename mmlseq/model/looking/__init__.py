"""One look at every table, and one at every fit, for what would otherwise go wrong in silence."""
