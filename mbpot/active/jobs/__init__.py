"""Requests as inputs of DFT codes, made from the user's template."""
