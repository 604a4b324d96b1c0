"""A real S3 server, MinIO, on loopback. A test module gets its fixtures with `pytest_plugins = ["tests.s3"]`."""

import os
import re
import select
import shutil
import socket
import socketserver
import subprocess
import threading
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest
from pyarrow import fs

from tests.release.postgres import free_port

USER, PASSWORD = "f3nb-tests", "open-sesame"
_INSTALLED = Path(__file__).parents[1] / ".tools" / "minio" / "bin"


@dataclass(frozen=True)
class Bucket:
    name: str
    endpoint: str
    filesystem: fs.FileSystem

    def url(self, key):
        return f"s3://{self.name}/{key}"

    def put(self, key, content):
        with self.filesystem.open_output_stream(f"{self.name}/{key}", compression=None) as stream:
            stream.write(content)
        return self.url(key)

    def upload(self, path, key):
        """Copies a local file, or the files of a folder."""
        for file in [path] if path.is_file() else filter(Path.is_file, path.rglob("*")):
            self.put(Path(key, file.relative_to(path)).as_posix(), file.read_bytes())
        return self.url(key)

    def get(self, key):
        with self.filesystem.open_input_stream(f"{self.name}/{key}", compression=None) as stream:
            return stream.read()

    def delete(self, key):
        self.filesystem.delete_file(f"{self.name}/{key}")

    def list(self):
        found = self.filesystem.get_file_info(fs.FileSelector(self.name, recursive=True))
        return sorted(info.path.removeprefix(f"{self.name}/") for info in found if info.is_file)


@pytest.fixture(scope="session")
def s3_endpoint(tmp_path_factory):
    if not (program := shutil.which("minio") or shutil.which("minio", path=_INSTALLED)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("minio is neither on PATH nor in .tools/minio/bin.")
    folder, address = tmp_path_factory.mktemp("minio"), f"127.0.0.1:{free_port()}"
    environment = {
        "HOME": str(folder),
        "MINIO_ROOT_USER": USER,
        "MINIO_ROOT_PASSWORD": PASSWORD,
        **dict.fromkeys(["MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"], "off"),
    }
    command = [program, "server", "--quiet", "--address", address, folder / "data"]
    with (log := folder / "log").open("w") as output:
        server = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 120
        while not _is_ready(address):
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)
        yield f"http://{address}"
    finally:
        server.kill()
        server.wait()


@pytest.fixture
def s3(s3_endpoint, monkeypatch):
    """A new, empty bucket. The environment leads this process, and those that it starts, to the server alone."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in environment_for(s3_endpoint).items():
        monkeypatch.setenv(name, value)
    filesystem = fs.S3FileSystem(
        endpoint_override=s3_endpoint,
        region="us-east-1",
        access_key=USER,
        secret_key=PASSWORD,
        allow_bucket_creation=True,
    )
    filesystem.create_dir(name := f"bucket-{uuid.uuid4().hex[:8]}")
    return Bucket(name, s3_endpoint, filesystem)


@pytest.fixture
def intercept(s3, monkeypatch):
    """Puts a proxy before the server. After `intercept(judge)`, a call fails if `judge(method, path)` is a status."""
    judges = [lambda method, path: None]

    def relay(client, *_):
        with socket.create_connection(("127.0.0.1", urlsplit(s3.endpoint).port)) as server, suppress(OSError):
            other, status = {client: server, server: client}, None
            for end in other:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := (end := select.select(other, [], [])[0][0]).recv(2**16):
                if (call := re.match(rb"([A-Z]+) (/\S*) HTTP/", data)) and (
                    status := judges[-1](*map(bytes.decode, call.groups()))
                ):
                    client.sendall(b"HTTP/1.1 %d No\r\nContent-Length: 0\r\nConnection: close\r\n\r\n" % status)
                if not status:
                    other[end].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), relay) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, args=[0.05], daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{proxy.server_address[1]}")
        yield judges.append
        proxy.shutdown()


def environment_for(endpoint):
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": USER,
        "AWS_SECRET_ACCESS_KEY": PASSWORD,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }


def _is_ready(address):
    try:
        return httpx.get(f"http://{address}/minio/health/cluster", trust_env=False).is_success
    except httpx.TransportError:
        return False
