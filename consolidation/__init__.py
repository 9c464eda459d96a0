"""The worker that distils facts from episodes."""
