"""The loops behind the instructions, a file for each family. A plan loads only those that it runs."""

from f3nb.kernels.families import (
    arithmetic,
    bounds,
    categorical,
    decay,
    delayed,
    logic,
    rankings,
    selections,
    sessions,
    statistics,
    sweeps,
    times,
)

__all__ = [
    "arithmetic",
    "bounds",
    "categorical",
    "decay",
    "delayed",
    "logic",
    "rankings",
    "selections",
    "sessions",
    "statistics",
    "sweeps",
    "times",
]
