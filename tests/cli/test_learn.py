import json
import subprocess
import sys
from pathlib import Path

import pytest

import f3nb as f3
from f3nb.cli import main

NOTEBOOKS = [
    "01_quickstart.ipynb",
    "02_ads_ranking.ipynb",
    "03_releases.ipynb",
    "05_raw_tables.ipynb",
    "06_monitoring.ipynb",
]


@pytest.fixture
def launches(tmp_path, monkeypatch):
    """The arguments that JupyterLab would have started with. tests/browser starts the real one in the same way."""
    monkeypatch.chdir(tmp_path)
    seen = []
    monkeypatch.setattr("jupyterlab.labapp.main", lambda argv: seen.append(argv))
    return seen


def test_lab_copies_the_notebooks_and_keeps_edits(launches, tmp_path):
    (tmp_path / NOTEBOOKS[1]).write_text("my edits")
    assert main(["lab", "--port", "9000", "--no-browser", "-y", "--ServerApp.open_browser=False"]) == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == NOTEBOOKS
    assert (tmp_path / NOTEBOOKS[1]).read_text() == "my edits"
    opened = "--LabApp.default_url=/lab/tree/01_quickstart.ipynb"
    assert launches == [[opened, "--port", "9000", "--no-browser", "-y", "--ServerApp.open_browser=False"]]


def test_lab_has_help_of_its_own(launches, tmp_path, capsys):
    assert main(["lab", "--help"]) == 0
    assert "passed on to JupyterLab" in capsys.readouterr().out
    assert not launches
    assert not list(tmp_path.iterdir())


def test_lab_names_its_extra(launches, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "jupyterlab.labapp", None)
    assert main(["lab"]) == 1
    message = capsys.readouterr().err
    assert "extra 'lab'" in message
    # Whoever installed from a wheel or from git has no checkout.
    assert all(way in message for way in ['".[lab]"', '.whl[lab]"', '"f3nb[lab] @ git+'])


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_notebooks_ship_without_outputs(name):
    root, path = Path(__file__).parents[2], f"notebooks/{name}"
    # `make lab` saves outputs into the working copy, so what counts is the version that git holds.
    if (root / ".git").exists():
        notebook = json.loads(subprocess.check_output(["git", "show", f":{path}"], cwd=root))
    else:
        notebook = json.loads((root / path).read_bytes())
    assert not any(cell.get("outputs") for cell in notebook["cells"])


def test_demo_keeps_its_files_only_where_it_is_told_to(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["demo"]) == 0
    assert "336,776 flights" in capsys.readouterr().out
    assert not list(tmp_path.iterdir())
    assert main(["demo", "--folder", "kept"]) == 0
    assert len(f3.load("kept/export").features) == 8
    assert main(["demo", "--folder", "kept/registry.db"]) == 1
    assert "Give another --folder" in capsys.readouterr().err
    assert main(["demo", "--folder", "s3://bucket/kept"]) == 1
    assert [path.name for path in tmp_path.iterdir()] == ["kept"]
