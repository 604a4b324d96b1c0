"""A log of format 1 must stay readable, auditable and erasable.

The files in v1_log/ are never edited or made again: if a test here fails, the code must change. A server wrote them
from the export in v3_shadows/, with a retention, and without one row of v1/data/log.csv. That row was posted after the
first of three calls, the last call asked for no feature, and then user 99 was erased.
"""

import shutil
from pathlib import Path

import f3nb as f3
from tests.compatibility.reading import restored
from tests.serving.log.helpers import Rig

HERE = Path(__file__).parent
LOG = HERE / "v1_log" / "log"


def test_it_is_a_training_set():
    rows = f3.read(LOG).dropna(subset="seen")
    assert rows[["call.id", "user", "seen", "shadow:seen"]].to_numpy().tolist() == [
        ["before", 1, 1, 4],
        ["before", 2, 2, 6],
        ["before", 3, 1, 4],
        ["after", 1, 1, 4],
        ["after", 2, 3, 7],
        ["after", 3, 1, 4],
    ]


def test_an_audit_finds_the_late_row_and_the_shadows(tmp_path):
    audit = f3.audit(LOG, restored(HERE / "v3_shadows", tmp_path / "registry.db"), {"log": HERE / "v1/data/log.csv"})
    assert audit.mismatches[["feature", "cause", "rows"]].to_numpy().tolist() == [["seen", "late rows", 1]]
    assert audit.shadows[["feature", "rows", "failed"]].to_numpy().tolist() == [["promoted", 9, 0], ["seen", 6, 0]]


def test_an_erasure_reaches_it(tmp_path):
    server = Rig(log=shutil.copytree(LOG, tmp_path / "log"))
    try:
        server.erase(user=2)
    finally:
        server.engine.journal.close()
    assert f3.read(tmp_path / "log")["user"].tolist() == [1, 3] * 3
