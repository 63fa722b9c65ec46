"""Using a model on rows: reading them, filtering, prediction and simulation."""
