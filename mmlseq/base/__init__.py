"""What every layer shares: errors, limits, files, coding arithmetic and sequences."""
