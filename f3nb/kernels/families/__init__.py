"""The loops behind the instructions, a file for each family. A plan loads only those that it runs."""

from f3nb.kernels.families import (
    arithmetic,
    bounds,
    categorical,
    decay,
    delayed,
    lists,
    logic,
    membership,
    rankings,
    selections,
    sessions,
    statistics,
    sweeps,
    times,
    vector_sums,
    vectors,
)

__all__ = [
    "arithmetic",
    "bounds",
    "categorical",
    "decay",
    "delayed",
    "lists",
    "logic",
    "membership",
    "rankings",
    "selections",
    "sessions",
    "statistics",
    "sweeps",
    "times",
    "vector_sums",
    "vectors",
]
