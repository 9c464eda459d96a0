"""Settings from the user's `lore.toml`, one module for each of its tables."""
