"""The joint normal distribution: the family, and the matrix arithmetic behind it."""
