"""Four deterministic ways to shorten text. None calls a model."""
