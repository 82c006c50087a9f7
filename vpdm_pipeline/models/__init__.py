"""Models and their training. Nothing here needs more than torch, numpy and scipy."""
