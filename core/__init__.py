"""Settings, paths, records, request models and the client. Nothing here imports a heavy library."""
