"""A whole store as a folder of JSON Lines and Markdown, and back."""
