import json

import orjson
import pandas as pd
import pyarrow as pa

import f3nb as f3
from f3nb.data import open_dataset
from f3nb.data.erasing import read_key
from f3nb.ir.durations import parse_duration
from f3nb.serving.http.replies import JSON
from f3nb.serving.http.schemas import ScoreRequest
from f3nb.serving.http.scoring import Scorer
from f3nb.serving.journal.store import Journal
from f3nb.serving.log.folder import Folder
from f3nb.serving.log.logbook import Logbook
from f3nb.serving.settings import LogSettings, Settings
from f3nb.traffic.files import Log
from f3nb.traffic.layout import FAILED
from tests.serving.conftest import RowsEngine
from tests.serving.helpers import CLICKS, NOON, clicks, snapshot, week

FEATURES = {
    "spend": week.sum(clicks.price) / 3,
    "same_ad": clicks.by("user_id", "ad_id").window("7d").count(),
    "device": week.last(clicks.device),
}


def at(text):
    return pd.Timestamp(text, tz="UTC")


def logged(location):
    """Every row, oldest file first."""
    return [row for file in Log(location).row_files() for row in file.read().to_pylist()]


def late_rows(location):
    return sorted(tuple(row.values()) for file in Log(location).late_files() for row in file.read().to_pylist())


def assert_backfill_repeats(location, plan, data):
    """As an audit does, file by file."""
    runtime, compared = f3.Runtime(plan, data, errors="isolate"), 0
    for file in Log(location).row_files():
        header = file.header_of((table := file.read()).schema)
        fields = header.fields_among(table.column_names)
        again = runtime.backfill(table.select(fields.values()).rename_columns(list(fields)), time=header.time)
        for name in header.features:
            has_value = pa.array([name not in failed for failed in table[FAILED].to_pylist()])
            expected = pa.array(again[name], from_pandas=True).filter(has_value)
            assert table[name].filter(has_value).to_pylist() == expected.to_pylist(), name
            compared += len(expected)
    assert compared


class Rig:
    def __init__(self, features=FEATURES, shadows=None, *, log, data=None, state=None, retention=None, **options):
        self.location, self.log = log, Log(log)
        own = LogSettings(str(log), **{"share": 1, **options})
        settings = Settings(log=own, retention=retention and parse_duration(retention))
        files = {name: open_dataset(rows) for name, rows in ({"clicks": CLICKS} if data is None else data).items()}
        journal = Journal(state, is_shared=state is not None)
        self.engine = RowsEngine(snapshot(features, shadows=shadows), files, journal, settings)
        self.logbook = Logbook(self.engine, Folder(own), settings)
        self.scorer = Scorer(self.engine, None, settings, self.logbook)
        self.chores = {chore.name: chore for chore in self.logbook.chores}

    def score(self, *arguments, **fields):
        return orjson.loads(b"".join(self.reply(*arguments, **fields)))

    def reply(self, candidates=None, options=None, media_type=JSON, **fields):
        body = {"request": {"user_id": 7, "ts": NOON, **fields}, "candidates": candidates, **(options or {})}
        body["request"] = {name: value for name, value in body["request"].items() if value is not ...}
        call = ScoreRequest.model_validate(orjson.loads(json.dumps(body)))
        return self.scorer.reply(call, self.scorer.count_rows(call), media_type)[1]

    def post(self, rows, source="clicks"):
        self.engine.append(source, rows, None)

    def prepare(self):
        self.chores["log-buffer"].run_once()

    def flush(self):
        self.logbook.close()
        return logged(self.location)

    def erase(self, **key):
        self.engine.erase(read_key(key), self.logbook.has_fields)
        self.logbook.erase()

    def counts(self, name):
        """By label, those that are not zero."""
        samples = next(iter(getattr(self.logbook.counters, name).collect())).samples
        return {"".join(it.labels.values()): it.value for it in samples if it.name.endswith("_total") and it.value}
