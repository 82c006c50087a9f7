"""The vocabulary proficiency diagnosis model (Ma et al. 2023). Start at `equations.py`."""
