"""What /score adds to a round trip, and its compact reply against NumPy in process, on ads20k."""

from __future__ import annotations

import functools
import itertools
import json
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import orjson
import pandas as pd
import pyarrow as pa

import f3nb as f3
from benchmarks.ads20k import workload
from benchmarks.ads20k.common import bind, compile_all
from benchmarks.ads20k.peers import NumpyIndex
from benchmarks.harness import duration, is_tiny, report, require_agreement, timed
from benchmarks.servers import Client, export, score_body, serving
from f3nb.serving.http.replies import ARROW, JSON

Call = tuple[dict[str, Any], dict[str, Any]]
FORMATS = {"Arrow": ARROW, "JSON": JSON}
MODEL_FEATURES = 200


def dense_of(content: memoryview, accept: str) -> np.ndarray:
    if accept == JSON:
        return np.array(list(orjson.loads(content)["features"].values()), np.float64).T
    reply = pa.ipc.open_stream(pa.py_buffer(content)).read_next_batch()
    return reply["dense"].values.to_numpy().reshape(-1, reply["rows"][0].as_py()).T


def compact_of(content: memoryview, accept: str, dtype: str) -> tuple[str, np.ndarray, np.ndarray]:
    """The layout's ID, the shared values, and the others as rows by features."""
    if accept == JSON:
        reply = orjson.loads(content)
        return reply["layout_id"], np.array(reply["shared"], dtype), np.array(reply["candidates"], dtype).T
    reply = pa.ipc.open_stream(pa.py_buffer(content)).read_next_batch()
    candidates = reply["candidates"].values.to_numpy().reshape(-1, reply["rows"][0].as_py()).T
    return reply["layout_id"][0].as_py(), reply["shared"].values.to_numpy(), candidates


def against_an_empty_route(
    client: Client, score: Callable[..., f3.Scores], fitted: lightgbm.Booster, rounds: list[list[Call]]
) -> None:
    """`score` computes the model's features in this process."""
    seconds = defaultdict(list)
    for calls in rounds:
        expected = score(*calls[0]).dense
        seconds["here"] += [timed(score, *call)[0] for call in calls]
        seconds["model"] += [timed(functools.partial(fitted.predict, num_threads=1), expected)[0] for _ in calls[:9]]
        for label, accept in FORMATS.items():
            empty = client.message("/healthz")
            seconds["empty"] += [timed(client.send, empty)[0] for _ in calls]
            messages = [client.message("/score", score_body(*call, model="model"), accept) for call in calls]
            seconds[label] += [timed(client.send, message)[0] for message in messages]
            np.testing.assert_array_equal(dense_of(client.send(messages[0]), accept), expected)
        messages = [client.message("/score", score_body(*it, model="model", predict=True), ARROW) for it in calls]
        seconds["predict"] += [timed(client.send, message)[0] for message in messages]
        reply = pa.ipc.open_stream(pa.py_buffer(client.send(messages[0]))).read_next_batch()
        np.testing.assert_array_equal(reply["predictions"].values.to_numpy(), fitted.predict(expected))

    median = {name: float(np.median(times)) for name, times in seconds.items()}
    rows, features = expected.shape
    print(f"A model of {features} features, {rows} candidate{'s' * (rows > 1)}")
    for label, ours, theirs in [
        *((f"/score, {name} / an empty route", median[name], median["empty"]) for name in FORMATS),
        ("in process / an empty route", median["here"], median["empty"]),
        ("what predict adds / LightGBM's own predict", median["predict"] - median["Arrow"], median["model"]),
    ]:
        report(f"  {label}", f"{ours / theirs:.2f}x", f"{duration(ours)} / {duration(theirs)}")


def compact_against_numpy(client: Client, runtime: f3.Runtime, peer: NumpyIndex, rounds: list[list[Call]]) -> None:
    """From the request's fields to NumPy arrays. The client has the names from its first call."""
    first = json.loads(bytes(client.call("/score", score_body(*rounds[0][0], compact=True))))
    places = pd.Index([*first["shared_names"], *first["candidate_names"]]).get_indexer(runtime.plan.features)

    def here(call: Call) -> object:
        return runtime.score(*call, dtype="float32").compact()

    def fetch(call: Call, accept: str, dtype: str) -> tuple[np.ndarray, np.ndarray]:
        body = score_body(*call, compact=True, dtype=dtype, layout_id=first["layout_id"])
        layout_id, shared, candidates = compact_of(client.call("/score", body, accept), accept, dtype)
        assert layout_id == first["layout_id"]
        return shared, candidates

    seconds = defaultdict(list)
    for calls in rounds:
        request, ads = calls[0]
        took, theirs = timed(peer.run, pd.DataFrame({**ads, **request}))
        seconds["NumPy"].append(took)
        require_agreement(dense := runtime.score(request, ads).dense, theirs, "NumPy", tolerance=1e-3)
        for (label, accept), dtype in itertools.product(FORMATS.items(), ("float32", "float64")):
            few = calls if accept == ARROW else calls[:1]
            seconds[f"{label}, {dtype}"] += [timed(fetch, call, accept, dtype)[0] for call in few]
            shared, candidates = fetch(calls[0], accept, dtype)
            whole = np.hstack([np.tile(shared, (len(candidates), 1)), candidates])[:, places]
            np.testing.assert_array_equal(whole, dense.astype(dtype), strict=True)
        seconds["in process, float32"] += [timed(here, call)[0] for call in calls]

    theirs = float(np.median(seconds.pop("NumPy")))
    print(f"The compact form of {dense.shape[1]:,} features, {len(dense)} candidates")
    for label, times in seconds.items():
        ours = float(np.median(times))
        report(f"  NumPy / {label}", f"{theirs / ours:.1f}x", f"{duration(theirs)} / {duration(ours)}")


def fit(runtime: f3.Runtime, events: pd.DataFrame, features: tuple[str, ...]) -> lightgbm.Booster:
    rows = events.tail(2000)
    training = lightgbm.Dataset(runtime.backfill(rows, features=features), rows["clicked"].to_numpy())
    return lightgbm.train({"objective": "binary", "verbosity": -1, "num_threads": 1}, training, 50)


def main(tiny: bool) -> None:
    events = workload.impressions(5_000 if tiny else 1_000_000)
    definitions = workload.definitions(40 if tiny else 20_000)
    runtime, peer = bind(compile_all(definitions, events), events), NumpyIndex(list(definitions.values()), events)
    features, seeds = runtime.plan.features[:MODEL_FEATURES], itertools.count()
    fitted = fit(runtime, events, features)

    def rounds(candidates: int, each: int) -> list[list[Call]]:
        calls = (workload.ranking_request(events, candidates, seed) for seed in seeds)
        return [list(itertools.islice(calls, 3 if tiny else each)) for _ in range(2 if tiny else 10)]

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        events.to_parquet(folder / "impressions.parquet")
        export(folder, runtime.plan, {"model": features}, fitted)
        with serving(folder) as connect, connect() as client:
            for candidates in (1, 100):
                score = functools.partial(runtime.score, features=features)
                against_an_empty_route(client, score, fitted, rounds(candidates, 50))
            compact_against_numpy(client, runtime, peer, rounds(100, 30))


if __name__ == "__main__":
    main(is_tiny(__doc__))
