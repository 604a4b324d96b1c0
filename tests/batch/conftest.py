import pytest

from tests.batch.helpers import make_features, make_world


@pytest.fixture(scope="session")
def world():
    return make_world()


@pytest.fixture(scope="session")
def features(world):
    return make_features(world[0])
