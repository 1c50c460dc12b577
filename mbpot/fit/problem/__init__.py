"""What is fitted: labels, weights, folds, and one survey of the data."""
