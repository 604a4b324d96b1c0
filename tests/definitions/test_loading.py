import sys
from pathlib import Path

import pytest

from f3nb.definitions.loading import load_definitions
from tests.definitions.helpers import SOURCES, define, write


def load(*paths):
    found = load_definitions(paths or ["defs"])
    return " ".join(sorted(found.configs)), list(map(str, found.problems))


def test_features_are_the_configs_in_variables_and_containers():
    define(
        "a.py",
        "a = spend('a')\nagain = [spend('a')]\nnested = {'x': (spend('b'), [{1: spend('c')}])}\n"
        "ring = [spend('d')]\nring.append(ring)\nif __name__ == '__main__':\n    e = spend('e')",
    )
    define("b.py", "from a import a")
    assert load() == ("a b c d", [])
    assert str(load_definitions(["defs/b.py"]).places["a"]) == "defs/a.py:2"


def test_what_is_not_a_definition_is_skipped():
    define("deep/er/a.py", "a = spend('a')")
    for path in [".hidden/x.py", ".#x.py", "env/x.py", "conda/x.py", "tests/x.py", "setup.py", "x.txt"]:
        write(f"defs/{path}", "raise ValueError")
    write("defs/env/pyvenv.cfg", "")
    write("defs/conda/conda-meta/history", "")
    write("elsewhere/b.py", SOURCES + "b = spend('b')")
    Path("defs/linked").symlink_to(Path("elsewhere").resolve())
    Path("defs/deep/loop").symlink_to("..")
    assert load() == ("a b", [])


def test_each_folder_has_its_own_modules():
    for team in ("ads", "ranking"):
        write(f"defs/{team}/names.py", f"NAME = {team!r}")
        define(f"{team}/features.py", "import names\nx = spend(names.NAME)")
    assert load() == ("ads ranking", [])


@pytest.mark.parametrize("path", ["defs", "defs/ads/a.py", "defs/ads"])
@pytest.mark.parametrize(
    "line",
    [
        "from sources import spend",
        "from ..sources import spend",
        "from .. import sources; spend = sources.spend",
        "from defs.sources import *",
        "import defs.sources; spend = defs.sources.spend",
        "import defs.sources as s; spend = s.spend",
        "from shared.more import spend",
    ],
)
def test_imports(path, line):
    write("defs/sources.py", SOURCES)
    write("shared/__init__.py", "")
    write("shared/more.py", SOURCES)
    write("defs/ads/__init__.py", "from .a import a")
    write("defs/ads/a.py", f"{line}\na = spend('a')")
    assert load(path) == ("a", [])


def test_files_hide_no_module_and_leave_nothing_behind(capfd):
    for name in ("json", "colorsys", "pandas", "f3nb", "with space-and.dot"):
        define(f"{name}.py", f"import colorsys, json\ncolorsys.rgb_to_hls, json.dumps\nx = spend({name[:4]!r})")
    define("pandas.py", "import pandas\nx = spend('pand', pandas.Timedelta('1D'))")
    define(
        "messy.py",
        "import dataclasses, os, sys\n@dataclasses.dataclass\nclass Size:\n    text: 'str'\n"
        "print('one')\nos.system('echo two')\nsys.path.insert(0, 'defs')\nos.chdir('defs')",
    )
    before = Path.cwd(), list(sys.path)
    assert load() == ("colo f3nb json pand with", [])
    assert before == (Path.cwd(), sys.path)
    assert not list(Path().rglob("__pycache__"))
    assert not [name for name in sys.modules if name == "sources" or "_f3nb_definitions" in name]
    out, err = capfd.readouterr()
    assert (out, err.split()) == ("", ["one", "two"])


@pytest.mark.parametrize(
    "text",
    [
        "a = spend('a')\nb = f3.compile('b', log.prise)\nc = spend('c')",
        "all = [spend('a'),\n  f3.compile('b', log.prise), spend('c')]",
        "all = [\n  f3.compile(n, f3.now.hour() if n != 'b' else log.prise) for n in 'abc']",
        "all = {}\nfor n in 'abc': all[n] = f3.compile(n, f3.now.hour() if n != 'b' else log.prise)",
        "from f3nb import compile\nall = [spend('a'), compile('b', log.prise), spend('c')]",
        "def make(n):\n  return f3.compile(n, f3.now.hour() if n != 'b' else log.prise)\nall = [*map(make, 'abc')]",
        # What was defined before the line that failed must not stand in for it.
        "a, c = spend('a'), spend('c'); b = spend('b')\nb = f3.compile('b', log.prise)\nd = f3.compile('d', b.expr)",
    ],
)
def test_one_bad_definition_costs_no_other_in_its_file(text):
    define("a.py", text)
    names, (problem,) = load()
    assert names == "a c"
    assert problem.startswith("defs/a.py:3: There is no column 'prise'")
    assert not load_definitions(["defs"]).is_complete


@pytest.mark.parametrize(
    "text",
    [
        "sizes = [*SHORT, '1d', '7d']\nall = [spend(n, size) for n, size in zip('abc', sizes)]",
        "chosen = {'size': '1d'}\ndef read(): chosen.update(absent)\nok = read()\na = spend('a', chosen['size'])",
        "flag = absent\na = spend('a', '1d' if flag is None else '7d')",
        "rows = log.by('user')\nrows = rows.where(log.prise > 1)\na = f3.compile('a', rows.window('1d').count())",
        "sizes = iter(['1d', '7d'])\nb = f3.compile('b', log.prise + next(sizes))\na = spend('a', next(sizes))",
        "import re\npattern = re.compile('(')\na = spend('a', '1d' if pattern else '7d')",
        "b = spend('b', 'never')\ntry: size = b.description\nexcept: size = '1d'\na = spend('a', size)",
        "b = spend('b', 'never')\na = spend('a', '7d' if isinstance(b, f3.Config) else '1d')",
    ],
)
def test_a_fault_never_gives_a_feature_another_meaning(text):
    define("a.py", text)
    names, problems = load()
    assert problems
    assert not names


def test_a_file_without_a_fault_runs_as_in_python():
    define(
        "a.py",
        "try:\n    a = spend('a', 'never')\nexcept f3.F3Error:\n    a = spend('a')\n"
        "size = [(last := s) for s in ['1d']]\nb = spend('b', last)\nc = spend('c', locals()['last'])\n"
        "class Team:\n    size = '1d'\n    d = f3.compile('d', log.by().window(size).count())\nd = Team.d\n"
        "used = map(str, 'ab')\nlist(used)",
    )
    assert load() == ("a b c d", [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("def (", "SyntaxError"),
        ("import sys; sys.exit(0)", "It calls exit(0)"),
        ("import absent", "No module named 'absent'"),
        ("from sources import absent", "cannot import name 'absent' from sources.py"),
        ("assert False, 'not yet'", "AssertionError: not yet"),
    ],
)
def test_a_file_that_stops_gives_nothing_and_costs_no_other(text, message):
    define("a.py", "a = spend('a')")
    define("b.py", f"b = spend('b')\n{text}")
    define("c.py", "import b")
    names, (own, importers) = load()
    assert names == "a"
    assert own.startswith("defs/b.py:3: ")
    assert message in own
    assert importers.startswith("defs/c.py:2: It imports b.py, which failed")


def test_two_configs_of_one_name_are_an_error_for_that_name():
    define("a.py", "a = spend('a')\nb = spend('b')")
    define("b.py", "b = spend('b', '7d')")
    names, (problem,) = load()
    assert names == "a"
    assert "defs/a.py:3: Different configs are named 'b', here and in defs/b.py:2" in problem


@pytest.mark.parametrize(
    ("text", "path", "message"),
    [
        ("", "defs", "It defines no features. Keep each config"),
        ("hour = f3.now.hour()", "defs/a.py", 'hour = f3.compile("hour", ...'),
        ("f3.compile('a', f3.now.hour())", "defs", "Keep each config in a top-level variable"),
        ("b = spend('b')\nall = (spend(n) for n in 'a')", "defs", "all is an iterator"),
        ("b = spend('b')\nall = map(spend, 'a')", "defs", "all is an iterator"),
        ("a = spend('a', 'never')", "defs", "(raised in sources.py:5)"),
        ("", "absent", "no such file"),
        ("", "", "empty PATH"),
        ("", "other", "no .py file"),
        ("", "other/a.json", "f3nb submit"),
    ],
)
def test_mistakes_come_with_their_fix(text, path, message):
    define("a.py", text)
    write("other/a.json", "{}")
    (problem,) = load(path)[1]
    assert message in problem


def test_a_file_that_is_only_imported_may_be_named_too():
    define("a.py", "a = spend('a')")
    assert load("defs/a.py", "defs/sources.py", "defs") == ("a", [])


def test_files_that_are_not_text():
    define("a.py", "a = spend('a')")
    Path("defs/b.py").write_bytes(b"\xff\0")
    Path("defs/c.py").symlink_to("gone.py")
    names, problems = load()
    assert (names, len(problems)) == ("a", 2)
