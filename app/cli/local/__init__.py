"""Commands that run in the client's own process. Each module holds one click `command`."""
