"""Numbered steps that bring each store to the current format, and their runner."""
