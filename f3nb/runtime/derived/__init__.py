"""Derived columns: computed level by level, stored for each row, and corrected when what they read changes."""
