"""Each kind of file, opened as grids of cells."""
