"""The sine model for pairs of angles: the family, and the integrals and estimator behind it."""
