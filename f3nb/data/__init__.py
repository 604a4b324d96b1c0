"""Reads frames and files, and casts their columns without loss."""

from f3nb.data.columns.sequences import column_from_values, times_from_values
from f3nb.data.columns.to_arrow import arrow_to_pandas, to_arrow_array
from f3nb.data.dataset import Dataset
from f3nb.data.inputs import open_dataset, read
from f3nb.data.values import Cast, Lists, Numbers, Texts

__all__ = [
    "Cast",
    "Dataset",
    "Lists",
    "Numbers",
    "Texts",
    "arrow_to_pandas",
    "column_from_values",
    "open_dataset",
    "read",
    "times_from_values",
    "to_arrow_array",
]
