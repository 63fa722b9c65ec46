"""How good a model is: other hypotheses, comparisons, residuals and standard errors."""
