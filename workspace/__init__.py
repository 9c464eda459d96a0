"""Session search, code search, compression and checkpoints."""
