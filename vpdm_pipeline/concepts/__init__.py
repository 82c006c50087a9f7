"""Sparse Q-matrices: the concepts that each item needs."""
