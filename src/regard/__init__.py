"""The Transformer as one Python toolkit."""
