"""What a model fails to explain."""
