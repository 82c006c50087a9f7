"""The steps. Each imports its heavy modules inside its function, so that reusing it costs nothing."""
