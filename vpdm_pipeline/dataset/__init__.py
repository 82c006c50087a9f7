"""The filter, the ids and the split."""
