"""From text to ids and back, as `transformers` does it."""
