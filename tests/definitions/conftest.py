import pytest


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("F3NB_REGISTRY", raising=False)
    monkeypatch.setenv("F3NB_AUTHOR", "ci")
