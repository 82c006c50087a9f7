"""One reader for each kind of file, and one for each layout of a table."""
