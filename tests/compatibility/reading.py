"""Stored registries, and plans and releases as the plain data that `recorded.json` holds."""

import json
import sqlite3
from contextlib import closing
from importlib.metadata import version

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import f3nb as f3


def restored(folder, path):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.executescript((folder / "registry.sql").read_text(encoding="utf-8"))
        blobs = [(file.stem, file.read_bytes()) for file in (folder / "blobs").iterdir()]
        connection.executemany("INSERT INTO f3nb_blobs (id, part, content) VALUES (?, 0, ?)", blobs)
    return f3.Registry(path)


def with_its_scikit_learn(record):
    return pytest.mark.skipif(
        version("scikit-learn").split(".")[:2] != record["scikit-learn"].split(".")[:2],
        reason="scikit-learn loads a model only in the version that fitted it.",
    )


def values_of(plan, requests, data):
    frame = f3.Runtime(plan, data).backfill(requests)
    columns = {name: pa.array(frame[name], from_pandas=True).to_pylist() for name in frame}
    return json.loads(json.dumps(columns, default=lambda time: pd.Timestamp(time).isoformat()))


def assert_values(record, plan, requests, data):
    assert (plan.id, list(plan.features)) == (record["plan_id"], list(record["values"]))
    for name, values in values_of(plan, requests, data).items():
        recorded = record["values"][name]
        if plan.configs[name].type == "float":  # Their last bits may differ between versions and platforms.
            np.testing.assert_allclose(np.array(values, float), np.array(recorded, float), rtol=1e-9, err_msg=name)
        else:
            assert values == recorded, name


def record_of(registry, release):
    names = ("id", "feature", "state", "lane", "priority", "author", "reason", "cell")
    return {name: getattr(release, name) for name in names} | {
        "digest": release.config.digest,
        "checks": {check.name: check.status for check in release.checks},
        "transitions": [[step.state, step.at.isoformat(), step.actor] for step in registry.transitions(release.id)],
    }
