"""Logs a share of the scored calls, with their shadows, off the path of requests."""
