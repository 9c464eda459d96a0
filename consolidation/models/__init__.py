"""Reaching a model: which ones may read a batch, and what happens when one fails."""
