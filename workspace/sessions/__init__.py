"""Searching the text of past Pi sessions."""
