"""A small ads world, and the real server as a child process on 127.0.0.1."""

import os
import select
import socket
import subprocess
import sys
import time

import httpx
import pandas as pd
import pyarrow as pa

import f3nb as f3
from f3nb.export import Snapshot, write_export

ARROW = "application/vnd.apache.arrow.stream"
BIG = 2**64 - 3
NOON = "2026-01-10T12:00:00Z"

CLICKS = pd.DataFrame(
    {
        "ts": pd.to_datetime(["2026-01-01", "2026-01-08", "2026-01-09", "2026-01-10"]),
        "user_id": [7, 7, 7, 8],
        "ad_id": pd.array([3, 3, BIG, 9], "UInt64"),
        "price": [1.0, 2.0, 4.0, 8.0],
        "device": ["ios", "web", "ios", "web"],
    }
)
clicks = f3.events("clicks", CLICKS, time="ts")
week = clicks.by("user_id").window("7d")


def click(user_id, **fields):
    return {"ts": "2026-01-10T06:00:00Z", "user_id": user_id, "ad_id": 3, "price": 1.0, "device": "ios", **fields}


def snapshot(features, models=None, failures=None, shadows=None):
    configs, beside = ({name: f3.compile(name, it[name]) for name in sorted(it)} for it in (features, shadows or {}))
    releases = dict.fromkeys([*configs, *(failures or {})], 1)
    return Snapshot(configs, failures or {}, releases, models or {}, shadows=beside)


def values(engine, **request):
    frame = engine.score({"user_id": 7, "ts": NOON, **request}, None, lambda _: None).scores.to_arrow()
    return frame.to_pylist()[0]


def quick_rows(engine, features=None):
    return engine.served.selection(features, None).quick_rows


def export(folder, features, models=None, shadows=None):
    return write_export(folder, lambda: snapshot(features, models, shadows=shadows)).plan()


def clicks_flags(folder):
    CLICKS.to_parquet(folder / "clicks.parquet")
    return ["--data", f"clicks={folder / 'clicks.parquet'}"]


def read_arrow(content):
    """As docs/reference/server.md tells readers to."""
    reply = pa.ipc.open_stream(content).read_next_batch()
    names, rows = reply["dense_names"].values.to_pylist(), reply["rows"][0].as_py()
    dense = reply["dense"].values.to_numpy().reshape(len(names), rows).T
    return reply, names, dense, pa.RecordBatch.from_struct_array(reply["other"].values)


def eventually(condition, seconds=30, pause=0.02):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "The condition never held."
        time.sleep(pause)
    return result


class Server:
    def __init__(self, *arguments, log, env=None, python_flags=()):
        command = [sys.executable, *python_flags, "-m", "f3nb", "serve", *map(str, arguments), "--port", "0"]
        inherited = {name: value for name, value in os.environ.items() if name != "F3NB_TOKEN"}
        self.log = log
        with log.open("w") as errors:
            self.process = subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=errors, text=True, env=inherited | (env or {})
            )
        # The first start ever compiles the kernels.
        has_spoken = select.select([self.process.stdout], [], [], 300)[0]
        line = self.process.stdout.readline() if has_spoken else ""
        if not line.startswith("Serving on http://127.0.0.1:"):
            self.kill()
            raise AssertionError(f"The server did not start:\n{line}{log.read_text()}")
        self.url = line.split()[-1]
        self.http = self.client()

    def client(self):
        return httpx.Client(base_url=self.url, timeout=60, trust_env=False, verify=False)

    def connect(self):
        return socket.create_connection(("127.0.0.1", int(self.url.rpartition(":")[2])), timeout=60)

    def metric(self, name):
        """`name` has its labels, as in the text that Prometheus reads."""
        samples = dict(line.rsplit(" ", 1) for line in self.http.get("/metrics").iter_lines() if line[0] != "#")
        return float(samples.get(name, 0))

    def score(self, user_id=7, ts=NOON, **body):
        response = self.http.post("/score", json={"request": {"user_id": user_id, "ts": ts}, **body})
        assert response.status_code == 200, response.text
        return response.json()

    def post(self, rows, key=None, source="clicks"):
        headers = {} if key is None else {"Idempotency-Key": key}
        return self.http.post(f"/events/{source}", json={"rows": rows}, headers=headers)

    def health(self):
        return self.http.get("/healthz").json()

    def wait_for(self, plan):
        eventually(lambda: self.health()["plan_id"] == plan.id)

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()

    def close(self):
        self.http.close()
        self.kill()
