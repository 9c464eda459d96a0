"""Steps for the graph. Each is given a raw Kùzu connection and must be safe to repeat."""
