"""Where tasks run: in child processes, here or on Dask workers. No plugin runs in the parent."""
