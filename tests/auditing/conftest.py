import pytest

import f3nb as f3
from tests.auditing import world


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """A registry that no test changes."""
    return world.release(tmp_path_factory.mktemp("shop") / "registry.db", world.features())


@pytest.fixture(scope="session")
def steady_log(shop, tmp_path_factory):
    return world.serve(tmp_path_factory.mktemp("steady") / "log", shop)


@pytest.fixture
def audited(shop, tmp_path):
    """Serves the shop, and audits that against the same rows or the `offline` ones."""

    def audited(sales=world.SALES, offline=None, registry=shop, **how):
        log = world.serve(tmp_path / "log", registry, sales, **how)
        return f3.audit(log, registry, world.data(sales if offline is None else offline))

    return audited
