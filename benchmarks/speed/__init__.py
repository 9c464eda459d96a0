"""How long a prompt waits for memory, and what the daemon costs, in large stores."""
