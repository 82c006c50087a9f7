"""What each asset does: a recipe that fingerprints its inputs, and the work for when nothing stored matches."""
