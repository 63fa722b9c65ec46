"""Re-estimation, the moves between class counts, and the search that strings them together."""
