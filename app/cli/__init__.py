"""The `pi-lore` command."""
