"""The three kinds of memory, and the project that they belong to. Times are seconds since the epoch."""
