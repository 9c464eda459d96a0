"""Code search: a disposable index of each work tree, refreshed before every search."""
