"""Reading the transcripts of Pi, Claude Code and Codex, and making episodes of their turns."""
