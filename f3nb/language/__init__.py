"""Expressions and sources: what a feature is written in."""
