import pytest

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
