import pytest

from tests.serving.helpers import Server


@pytest.fixture
def start(tmp_path):
    """Starts real servers, and ends them with the test."""
    servers = []

    def start(*arguments, **options):
        servers.append(Server(*arguments, log=tmp_path / f"server{len(servers)}.log", **options))
        return servers[-1]

    yield start
    for server in servers:
        server.close()
