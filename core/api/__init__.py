"""The request and reply of every operation, by area."""
