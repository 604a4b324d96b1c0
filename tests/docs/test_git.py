"""The how-to for git and CI, followed from top to bottom in a shell."""

import os
import re
import subprocess
import sys

import pytest

import f3nb as f3
from tests.docs.pages import page
from tests.release.helpers import LOG, REQUESTS


@pytest.mark.slow
def test_the_how_to(tmp_path):
    LOG.to_parquet(tmp_path / "log.parquet")
    REQUESTS.to_parquet(tmp_path / "requests.parquet")
    (tmp_path / "features").mkdir()
    environment = os.environ | {"F3NB_REGISTRY": str(tmp_path / "team.db"), "PYTHON": sys.executable}
    printed, promised = "", []
    for kind, path, text in re.findall(r'```(\w+)(?: title="(.*?)")?\n(.*?)```', page("how-to/git.md"), re.DOTALL):
        if kind == "python":
            (tmp_path / path).write_text(text, encoding="utf-8")
        elif kind == "text":
            promised.append(text)
        else:
            script = ["sh", "-ec", f'f3nb() {{ "$PYTHON" -m f3nb "$@"; }}\n{text}']
            done = subprocess.run(script, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=400)
            assert done.returncode == 0, done.stdout + done.stderr
            printed += done.stdout
    assert [text in printed for text in promised] == [True], printed
    assert f3.Registry(tmp_path / "team.db").plan().features == ("ctr", "spend_1d")
