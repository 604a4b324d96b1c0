import os


def pytest_generate_tests(metafunc):
    """F3NB_TEST_SEEDS=100:200 runs the random tests on those seeds instead of the usual two."""
    if "seed" in metafunc.fixturenames:
        seeds = range(*map(int, os.environ.get("F3NB_TEST_SEEDS", "0:2").split(":")))
        metafunc.parametrize("seed", seeds, scope="module")
