"""Physics outside the data: the prior potential, synthetic frames, the hunt for holes."""
