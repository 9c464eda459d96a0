"""Steps for `features.db`, which run before those of `episodes` and must be safe to repeat.

Each is given the index's folder and a function that connects to LanceDB there, which a new store need not import.
"""
