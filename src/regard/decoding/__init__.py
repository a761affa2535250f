"""Greedy and beam search, and the scheduler that spreads sentences over threads. It knows no backend."""
