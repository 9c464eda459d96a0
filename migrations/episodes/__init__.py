"""Steps for the episode store. Each is given a raw LanceDB connection and must be safe to repeat."""
