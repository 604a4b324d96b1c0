import pickle
import re
import signal
import threading
import time
from pathlib import Path

import pytest
from pyarrow import fs

from f3nb.data.sources.locations import Location, is_url, without_secrets
from f3nb.errors import DataError
from tests.release.postgres import free_port
from tests.s3 import PASSWORD, USER

pytest_plugins = ["tests.s3"]


@pytest.mark.parametrize(
    ("given", "path", "shown"),
    [
        ("s3://lake/a/b.csv", "lake/a/b.csv", "s3://lake/a/b.csv"),
        ("S3A://lake/a/", "lake/a", "s3a://lake/a"),
        (Path("s3://lake/a"), "lake/a", "s3://lake/a"),
        ("s3://lake?region=eu-west-1", "lake", "s3://lake"),
        ("s3://lake/day-?.csv?region=eu-west-1", "lake/day-?.csv", "s3://lake/day-?.csv"),
        ("s3://lake/at=10%3A00/a b#1:c@d", "lake/at=10%3A00/a b#1:c@d", "s3://lake/at=10%3A00/a b#1:c@d"),
        ("s3://key:se/cret@lake/a", "lake/a", "s3://lake/a"),
        ("gs://anonymous@lake/a", "lake/a", "gs://anonymous@lake/a"),
        ("abfss://lake@firm.dfs.core.windows.net/a", "lake/a", "abfss://lake@firm.dfs.core.windows.net/a"),
        ("az://lake/a?sig=secret", "lake/a", "az://lake/a"),
        ("memory://lake/a", "/lake/a", "memory://lake/a"),
    ],
)
def test_a_url_gives_a_path_in_its_store_and_is_shown_without_secrets(given, path, shown):
    location = pickle.loads(pickle.dumps(Location.of(given)))
    assert is_url(given)
    assert (location.local, location.path, str(location)) == (None, path, shown)
    assert "cret" not in repr(location) + without_secrets(given)
    assert (location / "x").path == f"{path}/x"
    assert (location / "x").parent == location


def test_local_paths_may_be_relative_or_file_urls(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    (file := tmp_path / "10:00 a?b=c.csv").write_bytes(b"rows")
    for given in (file.name, file, f"~/{file.name}", file.as_uri(), Path(file.as_uri())):
        location = Location.of(given)
        assert (location.local, location.read_bytes(), location.info().size) == (file, b"rows", 4)


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("s4://lake/a", "s4:// only through fsspec"),
        (Path("s4://lake/a"), "s4:// only through fsspec"),
        ("simplecache::s4://lake/a", "s4:// only through fsspec"),
        ("s3://", "names no bucket"),
        ("s3://lake/a?regoin=x", "unknown option 'regoin'. Did you mean 'region'?"),
    ],
)
def test_a_mistaken_url_is_explained(url, message):
    location = Location.of(url)
    with pytest.raises(DataError, match=re.escape(message)), location.reporting():
        location.info()


@pytest.mark.parametrize(
    ("url", "environment", "settings"),
    [
        (
            "s3://lake/a",
            {"AWS_ENDPOINT_URL": "https://other", "AWS_ENDPOINT_URL_S3": "https://store/", "AWS_DEFAULT_REGION": "r"},
            {"endpoint": "https://store", "region": "r"},
        ),
        ("s3://k:a%2Fb@lake", {}, {"access_key_id": "k", "secret_access_key": "a/b"}),
        ("gs://lake/a", {}, {}),
        (
            "gcs://lake/a",
            {"STORAGE_EMULATOR_HOST": "https://host"},
            {"endpoint": "https://host", "base_url": "https://host", "skip_signature": "true"},
        ),
        (
            "az://lake/a",
            {"AZURE_STORAGE_ACCOUNT_NAME": "firm", "AZURE_STORAGE_SAS_TOKEN": "?sig=s"},
            {"endpoint": "https://firm.blob.core.windows.net", "account_name": "firm", "sas_token": "sig=s"},
        ),
        (
            "abfs://lake/a",
            {"AZURE_STORAGE_CONNECTION_STRING": "AccountName=firm;AccountKey=k==;BlobEndpoint=https://host/firm;"},
            {"endpoint": "https://host/firm", "account_name": "firm", "account_key": "k=="},
        ),
        (
            "abfss://lake@other.dfs.core.chinacloudapi.cn/a",
            {"AZURE_STORAGE_CONNECTION_STRING": "AccountName=firm;AccountKey=k"},
            {"endpoint": "https://other.blob.core.chinacloudapi.cn", "account_name": "other"},
        ),
    ],
)
def test_settings_come_from_the_url_and_the_usual_variables(monkeypatch, url, environment, settings):
    with monkeypatch.context() as patch:
        patch.setattr("os.environ", environment)
        found = Location.of(url).settings
    assert found == settings


@pytest.mark.slow
class TestOnS3:
    def test_the_environment_leads_to_the_store(self, s3):
        location = Location.of(s3.put("a b/c%3A.csv.gz", b"as stored"))
        assert location.read_bytes() == b"as stored"
        assert location.parent.info().type == fs.FileType.Directory
        assert (location.parent / "other").info().type == fs.FileType.NotFound

    def test_a_url_overrides_the_environment(self, s3, monkeypatch):
        s3.put("a", b"rows")
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
        options = f"endpoint_override={s3.endpoint.removeprefix('http://')}&scheme=http&region=us-east-1"
        assert Location.of(f"s3://{USER}:{PASSWORD}@{s3.name}/a?{options}").read_bytes() == b"rows"

    @pytest.mark.parametrize(
        ("url", "message"),
        [
            ("s3://mistyped/a", "there is no bucket 'mistyped'"),
            ("s3://{bucket}/b", "No such file"),
            ("s3://{user}:secret@{bucket}/a", "access was denied. Check the credentials"),
            ("s3://anonymous@{bucket}/a", "access was denied"),
            ("s3://{bucket}/a?endpoint_override=http://127.0.0.1:{port}", r"127.0.0.1:\d+ cannot be reached"),
        ],
    )
    def test_failures_name_their_cause(self, s3, url, message):
        s3.put("a", b"rows")
        location = Location.of(url.format(bucket=s3.name, user=USER, port=free_port()))
        with pytest.raises(DataError, match=message) as caught, location.reporting():
            location.read_bytes()
        assert "secret" not in str(caught.value)

    @pytest.mark.parametrize("part", [1, 2, 3])
    def test_an_upload_that_loses_a_part_keeps_the_earlier_object(self, s3, intercept, monkeypatch, part):
        monkeypatch.setattr("f3nb.data.sources.locations._UPLOAD_BYTES", 20 * 2**20)
        location = Location.of(s3.put("a", b"earlier"))
        intercept(lambda method, path: 400 if f"partNumber={part}" in path else None)
        with pytest.raises(DataError, match="Cannot write"), location.reporting("write"):
            location.upload(bytes(25 * 2**20))
        assert (s3.list(), s3.get("a")) == (["a"], b"earlier")

    @pytest.mark.parametrize("delay", [0, 0.5])
    def test_an_interrupt_does_not_cut_an_upload_short(self, s3, intercept, monkeypatch, delay):
        main, start = threading.main_thread().ident, threading.Thread.start

        def start_on_a_busy_machine(thread):
            start(thread)
            if threading.get_ident() == main:
                time.sleep(delay)

        monkeypatch.setattr(threading.Thread, "start", start_on_a_busy_machine)
        intercept(lambda method, path: signal.pthread_kill(main, signal.SIGINT) if path.endswith("?uploads") else None)
        with pytest.raises(KeyboardInterrupt):
            Location.of(s3.url("a")).upload(b"whole")
        assert s3.get("a") == b"whole"


def test_other_stores_get_an_upload_under_another_name_first(tmp_path, monkeypatch):
    location = Location.of(f"memory://{tmp_path.name}/a")
    location.upload(b"earlier")
    write = Location._write

    def write_half(self, content):
        write(self, content[:2])
        raise KeyboardInterrupt

    monkeypatch.setattr(Location, "_write", write_half)
    with pytest.raises(KeyboardInterrupt):
        location.upload(b"later")
    assert location.read_bytes() == b"earlier"
    assert len(location.filesystem.get_file_info(fs.FileSelector(location.parent.path))) == 1
