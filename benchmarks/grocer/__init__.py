"""Features from a grocer's raw tables: a backfill against Polars, appends, and growth."""
