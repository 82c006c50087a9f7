"""Users' files in, one canonical table out."""
