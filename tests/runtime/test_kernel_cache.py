"""Kernels are compiled once for an installation, never for a plan."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from numba.core import event
from numba.core.caching import UserProvidedCacheLocator

import f3nb as f3
from f3nb.kernels.jit import _cache_folder, load_kernels
from tests.runtime.features import random_configs
from tests.runtime.worlds import make_world

PROGRAM = """
import f3nb as f3
from numba.core import event
with event.install_recorder("numba:compile") as compiles:
    runtime = f3.Runtime(f3.link([f3.compile("f", f3.request("x", float) + 1)]), {})
    print(runtime.score({"x": 1})["f"][0], len(compiles.buffer), f3.__file__)
"""


@pytest.fixture(autouse=True)
def _warm_cache():
    load_kernels()


def start(folder):
    ran = subprocess.run([sys.executable, "-c", PROGRAM], cwd=folder, capture_output=True, text=True, check=True)
    assert "compiling" not in ran.stderr
    return ran.stdout.split(maxsplit=2)


def test_linking_and_running_new_plans_compiles_nothing():
    world = make_world(99, events=50)
    with event.install_recorder("numba:compile") as compiles:
        runtime = f3.Runtime(f3.link(random_configs(world, 1)), world.data)
        runtime.swap(f3.link(random_configs(world, 2)))
        runtime.append("log", world.data["log"])
        runtime.backfill(world.requests)
        runtime.score({}, world.requests)
    assert not compiles.buffer


def test_a_second_process_starts_from_the_cache(tmp_path):
    assert start(tmp_path)[:2] == ["2.0", "0"]


def test_a_read_only_installation_starts_from_the_cache(tmp_path, monkeypatch):
    """numba files its cache under the package's path, so the copy is given the entries of the original."""
    package, cache = Path(f3.__file__).parent, _cache_folder()
    installed, own_cache = tmp_path / "site" / "f3nb", tmp_path / "cache" / cache.name
    shutil.copytree(package, installed, ignore=shutil.ignore_patterns("__pycache__"))
    before, after = [
        UserProvidedCacheLocator.get_suitable_cache_subpath(str(p / "kernels/jit.py")) for p in (package, installed)
    ]
    shutil.copytree(cache / before, own_cache / after)
    monkeypatch.setenv("F3NB_CACHE_DIR", str(own_cache.parent))
    # Permissions do not bind the superuser, so the test also checks that nothing was written.
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    paths = sorted([installed, *installed.rglob("*")])
    for path in paths:
        path.chmod(0o555)
    try:
        assert start(installed.parent) == ["2.0", "0", f"{installed / '__init__.py'}\n"]
    finally:
        for path in paths:
            path.chmod(0o755)
    assert sorted([installed, *installed.rglob("*")]) == paths
