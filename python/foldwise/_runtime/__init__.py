"""Where engine calls and their Python tasks run: sessions, executors and Dask clusters."""
