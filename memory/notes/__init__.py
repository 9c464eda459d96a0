"""Notes: Markdown files in a git repository, mirrored into the journal, and their sync."""
