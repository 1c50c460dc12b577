"""A model's predictions for frames, and its errors on them."""
