"""Reading and running ONNX models."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Final

import numpy as np
import pandas as pd

from f3nb.errors import F3Error, require
from f3nb.release.models.notes import Notes
from f3nb.release.models.predictor import Predictor
from f3nb.release.models.vectors import spread

_DTYPES: Final = {"float": np.float32, "double": np.float64, "string": object}


def read_onnx(path: Path) -> bytes:
    onnx = require("onnx", "models")
    try:
        return bytes(onnx.load(path).SerializeToString())  # Which takes in weights that lie beside the file.
    except Exception as error:
        raise F3Error(f"Cannot read the ONNX model {str(path)!r} ({error}). Check the path and the file.") from None


class OnnxModel(Predictor):
    """Takes one matrix of all the features, or one input for each, by name or else in order."""

    def __init__(self, content: bytes, notes: Notes, threads: int) -> None:
        self.notes = notes
        runtime = require("onnxruntime", "models")
        runtime.disable_telemetry_events()
        options = runtime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4  # Its errors are raised, and need not be printed too.
        self._session = runtime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
        self._inputs, outputs = self._session.get_inputs(), self._session.get_outputs()
        # A classifier also gives the likelier label, as an integer or text.
        output = ([it for it in outputs if "float" in it.type or "double" in it.type] or outputs)[-1]
        self._output, width = output.name, output.shape[-1] if len(output.shape) > 1 else None
        is_matrix = len(self._inputs) == 1 and self._inputs[0].shape[1:] not in ([], [1])
        self.names = [] if is_matrix else [input.name for input in self._inputs]
        self.classes = _classes(content) or (list(range(width)) if isinstance(width, int) and width > 2 else None)

    def predict(self, features: pd.DataFrame) -> Any:
        (first, *others), widths = self._inputs, self.notes.widths
        if others:
            names = self.names if set(self.names) <= set(features.columns) else features.columns
            feed = {
                it.name: _tensor(spread(features[[name]], widths), it)
                for name, it in zip(names, self._inputs, strict=True)
            }
        else:
            features = spread(features, widths)
            feed = {first.name: _tensor(features, first)}
            if first.shape == [features.shape[1]] != [1]:  # One row, without an axis for the batch.
                return np.concatenate([self._run({first.name: row}, 1) for row in feed[first.name]])
        rows = len(features)
        size = next((it.shape[0] for it in self._inputs if it.shape and isinstance(it.shape[0], int)), rows)
        # The last batch of a fixed size is filled up with the first rows.
        batches = np.arange(rows + -rows % size).reshape(-1, size) % rows
        results = [self._run({name: array[batch] for name, array in feed.items()}, size) for batch in batches]
        return np.concatenate(results)[:rows]

    def _run(self, feed: dict[str, Any], rows: int) -> Any:
        (result,) = self._session.run([self._output], feed)
        if isinstance(result, list):
            return [[row[label] for label in self.classes or sorted(row)] for row in result]
        return result.reshape(rows) if result.size == rows else result.reshape(rows, -1)


def _classes(content: bytes) -> Sequence[Any] | None:
    for node in require("onnx", "models").load_from_string(content).graph.node:
        for attribute in node.attribute:
            if attribute.name.startswith("classlabels_"):
                return [label.decode() for label in attribute.strings] or list(attribute.ints)
    return None


def _tensor(features: pd.DataFrame, input: Any) -> Any:
    element = input.type.removeprefix("tensor(").removesuffix(")")
    dtype = _DTYPES.get(element, element)
    array = features.to_numpy(dtype, na_value=np.nan) if element in ("float", "double") else features.to_numpy(dtype)
    if len(input.shape) > 2 and all(isinstance(size, int) for size in input.shape[1:]):
        return array.reshape(len(array), *input.shape[1:])
    return array[:, 0] if len(input.shape) == 1 and array.shape[1] == 1 else array
