import runpy
from pathlib import Path

import f3nb as f3
from f3nb.cli import main
from tests.notebook.helpers import CTR, SEEN


def written(file):
    return runpy.run_path(file)["features"]


def test_the_file_gives_the_drafts_and_differs_from_nothing_once_they_are_live(terminal):
    terminal.run(f"%%f3feature ctr --owner ads\n\"Clicks, of 'all'.\"\n{CTR}")
    terminal.run('aged = f3.derive(e, age=people.lookup("age"))')
    terminal.define("peers", '{size: aged.by("kind").window(size).mean(aged.age) for size in ["1h", "1d"]}')
    assert "Wrote 3 features to defs/ads.py" in terminal.run("%f3write defs/ads.py")
    assert written("defs/ads.py") == list(f3.workspace().configs.values())
    assert "age=people.lookup(" in Path("defs/ads.py").read_text()
    terminal.run("%f3queue ctr --wait")
    assert main(["diff", "defs"]) == 1
    terminal.run("%f3queue peers --wait")
    assert main(["diff", "defs"]) == 0

    terminal.run("%f3drop *\n%f3write live.py peers_*")
    assert [config.name for config in written("live.py")] == ["peers_1d", "peers_1h"]


def test_it_replaces_its_own_file_but_no_edit(terminal):
    terminal.define("a", SEEN)
    terminal.run("%f3write ads.py")
    file = Path("ads.py")
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))  # As git checks it out on Windows.
    terminal.define("b", CTR)
    terminal.run("%f3write ads.py")
    assert len(written("ads.py")) == 2
    file.write_text(edited := file.read_text() + "# Reviewed.\n")
    assert "add --force" in terminal.mistake("%f3write ads.py")
    assert file.read_text() == edited
    terminal.run("%f3write ads.py b --force")
    assert [config.name for config in written("ads.py")] == ["b"]


def test_mistakes(terminal):
    assert "nothing to write" in terminal.mistake("%f3write ads.py")
    terminal.define("a", SEEN)
    assert "FILE.py" in terminal.mistake("%f3write a")
    Path("taken.py").mkdir()
    assert "Cannot write taken.py" in terminal.mistake("%f3write taken.py")
