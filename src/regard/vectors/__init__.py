"""Vectors for words, for words in context and for sentences."""
