"""Process-level services: resources, profiling, progress, hashing, cache and directories."""
