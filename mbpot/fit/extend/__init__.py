"""Extending a model with new frames: frames that it labels itself stand for its old data."""
