import pytest

from tests.serving.log.helpers import Rig


@pytest.fixture
def rig(tmp_path):
    """Starts what a server with --log has, without its threads and HTTP."""
    rigs = []

    def rig(*arguments, log=tmp_path / "log", **options):
        rigs.append(Rig(*arguments, log=log, **options))
        return rigs[-1]

    yield rig
    for each in rigs:
        each.engine.journal.close()
