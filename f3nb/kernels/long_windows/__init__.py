"""The long windows of a `score`: quantiles, distinct counts, entropies and rankings from states that are kept."""

from f3nb.kernels.long_windows.answers import answer

__all__ = ["answer"]
