import dask
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import f3nb as f3
from f3nb.cli import main
from tests.batch.helpers import export, hours, link, make_features, make_world, with_late_rows


@pytest.fixture(scope="session")
def world():
    return make_world()


@pytest.fixture(scope="session")
def features(world):
    return make_features(world[0])


@pytest.fixture
def in_this_process():
    with dask.config.set({"scheduler": "synchronous", "dataframe.shuffle.method": "tasks"}):
        yield


@pytest.fixture(scope="session")
def late_world(world):
    return with_late_rows(world[0]), world[1]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs the command on the export in ./export, and gives what it wrote to stderr if it failed."""
    monkeypatch.chdir(tmp_path)

    def run(*flags, folder="export", requests="requests.parquet", out="out.parquet"):
        status = main(["backfill", folder, "--requests", requests, "--out", out, *flags])
        assert not list(tmp_path.glob(".*"))
        return capsys.readouterr().err if status else None

    return run


@pytest.fixture
def echo(tmp_path):
    """An export whose one feature is the request's field n."""
    pq.write_table(pa.table({"ts": hours([0, 1, 2]), "n": [1, 2, 3]}), tmp_path / "requests.parquet")
    return export(link({"echo": f3.request("n", int)}), tmp_path / "export")
