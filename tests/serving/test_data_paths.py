import deltalake
import pyarrow as pa
import pytest

from tests.serving.helpers import CLICKS, click, clicks, export, week

pytest_plugins = ["tests.s3"]


@pytest.mark.slow
def test_serves_a_delta_table_on_s3(s3, start, tmp_path):
    deltalake.write_deltalake(tmp_path / "clicks", pa.table(CLICKS.drop(columns="ad_id")))
    deltalake.DeltaTable(tmp_path / "clicks").delete("price = 2")
    export(tmp_path / "export", {"spend": week.sum(clicks.price)})
    server = start(tmp_path / "export", "--data", f"clicks={s3.upload(tmp_path / 'clicks', 'clicks')}")
    assert server.post([click(7)]).status_code == 200
    assert server.score()["features"]["spend"] == [5]
    # A list of paths is rows to a program, and never to a client.
    CLICKS.to_parquet(tmp_path / "private.parquet")
    assert server.post([str(tmp_path / "private.parquet")]).is_client_error
