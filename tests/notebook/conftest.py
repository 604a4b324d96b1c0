import pytest

from tests.notebook.colleagues import JOIN, Team, body
from tests.notebook.helpers import open_notebook


@pytest.fixture
def terminal(tmp_path, monkeypatch, capsys):
    """A real IPython shell with the magics loaded and no front end, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    with open_notebook(capsys, widgets=False) as notebook:
        yield notebook


@pytest.fixture
def notebook(tmp_path, monkeypatch, capsys):
    """The same, but showing widgets as it would in a kernel."""
    monkeypatch.chdir(tmp_path)
    with open_notebook(capsys, widgets=True) as notebook:
        yield notebook


@pytest.fixture
def team(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("F3NB_AUTHOR", "me")
    return Team(monkeypatch)


@pytest.fixture
def run_all(team, capsys):
    """Runs cells in a new shell, as after a restart. A number defines that version, and a function is called."""

    def run_all(*cells):
        with open_notebook(capsys, widgets=False) as notebook:
            said = notebook.run(JOIN)
            for cell in cells:
                if callable(cell):
                    cell()
                else:
                    said = notebook.define("n", body(cell)) if isinstance(cell, int) else notebook.run(cell)
            return said

    return run_all
