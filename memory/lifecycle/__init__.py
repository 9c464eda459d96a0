"""How memories age: weights, pins, feedback and the archive."""
