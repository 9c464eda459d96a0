"""Measurements of quality and speed. Each module prints a table, with its baselines from the same run."""
