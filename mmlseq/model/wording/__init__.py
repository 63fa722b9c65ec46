"""The search for a message's wording: the lags, correlations, tails, outliers and durations that it speaks of."""
