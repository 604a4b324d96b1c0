"""Histories and embeddings against candidates, beside hand-written NumPy."""
