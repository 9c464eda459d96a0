"""One handler for each event in the life of a Pi session."""
