"""The backfill on Dask. `job` tells the steps; importing it, `streams` or `connection` imports Dask."""
