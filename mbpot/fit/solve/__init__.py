"""Linear algebra: normal equations, penalties, cross-validation and the posterior."""
