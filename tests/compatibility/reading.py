"""Plans and releases as the plain data that `recorded.json` holds."""

import json

import pandas as pd
import pyarrow as pa

import f3nb as f3


def values_of(plan, requests, data):
    frame = f3.Runtime(plan, data).backfill(requests)
    columns = {name: pa.array(frame[name], from_pandas=True).to_pylist() for name in frame}
    return json.loads(json.dumps(columns, default=lambda time: pd.Timestamp(time).isoformat()))


def record_of(registry, release):
    names = ("id", "feature", "state", "lane", "priority", "author", "reason", "cell")
    return {name: getattr(release, name) for name in names} | {
        "digest": release.config.digest,
        "checks": {check.name: check.status for check in release.checks},
        "transitions": [[step.state, step.at.isoformat(), step.actor] for step in registry.transitions(release.id)],
    }
