"""Find the classes in sequential data by Minimum Message Length."""
