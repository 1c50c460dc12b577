"""Which functions to use: candidates, their cost, growth and pruning, the front."""
