"""A linear score that ranks events above other rows."""
