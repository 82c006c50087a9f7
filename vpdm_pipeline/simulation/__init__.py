"""Simulated learners with a known truth."""
