import contextlib
import html
import re
import time

import ipywidgets  # noqa: F401 (version 7 cannot be imported by a shell that only pretends to have a kernel)
import numpy as np
import pandas as pd
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import f3nb as f3

rng = np.random.default_rng(0)
USERS = rng.integers(0, 20, 600)
LOG = pd.DataFrame(
    {
        "user": USERS,
        "ts": pd.Timestamp("2026-01-01", tz="UTC") + pd.to_timedelta(np.arange(600) * 10, unit="min"),
        "clicked": (rng.random(600) < np.linspace(0.05, 0.95, 20)[USERS]).astype(int),
        "price": rng.lognormal(size=600).round(2),
        "kind": rng.choice(["a", "b", "c"], 600),
    }
)
REQUESTS = LOG[["user", "ts", "clicked"]].iloc[300:].reset_index(drop=True)
PEOPLE = pd.DataFrame({"user": range(15), "age": range(30, 45)})

SEEN = 'e.by("user").window("1d").count()'
CTR = 'w = e.by("user").window("7d")\nw.sum(e.clicked) / (w.count() + 1)'


class Notebook:
    def __init__(self, shell, capsys):
        self.shell, self._capsys = shell, capsys
        self.magics = shell.meta["f3nb"]
        self.displayed = []
        shell.display_pub.publish = lambda data, **_: self.displayed.append(data)

    def run(self, cell, **options):
        """What the cell printed."""
        self._capsys.readouterr()
        self.shell.run_cell(cell, store_history=True, **options).raise_error()
        return self._capsys.readouterr().out

    def mistake(self, cell):
        """What a failing cell showed, without its colours."""
        self._capsys.readouterr()
        assert not self.shell.run_cell(cell, store_history=True).success
        return re.sub(r"\x1b\[[0-9;]*m", "", self._capsys.readouterr().out).strip()

    def define(self, name, body):
        return self.run(f"%%f3feature {name}\n{body}")

    def card(self, name, body):
        return self.open(f"%%f3feature {name}\n{body}")

    def open(self, cell):
        self.run(cell)
        return Page(list(self.magics.screen.panels)[-1])

    def states(self, name):
        return [release.state for release in f3.workspace().registry.history(name)]


class Page:
    """A panel, used through the messages that a browser would send."""

    def __init__(self, panel):
        self.panel = panel

    @property
    def html(self):
        # A browser gets a redraw in one message, so it never sees half of one from the background.
        with self.panel._view.state.lock:
            return self.panel.head + self.panel.notice + self.panel.body

    @property
    def text(self):
        assert "Traceback" not in self.html, self.html
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", self.html)).split())

    @property
    def saved(self):
        return self.panel._saved["text/html"]

    def send(self, action, argument="", **inputs):
        self.panel.click({"action": action, "argument": str(argument), "inputs": inputs})
        return self.text

    def press(self, label, **inputs):
        """Clicks the first button with this text."""
        found = re.search(rf'data-action="(\w+)" data-argument="([^"]*)"[^>]*>{re.escape(label)}</button>', self.html)
        assert found, f"No button {label!r} in: {self.text}"
        return self.send(*found.groups(), **inputs)

    def wait_for(self, text):
        deadline = time.monotonic() + 120
        while text not in self.text:
            assert time.monotonic() < deadline, self.text
            time.sleep(0.02)


@contextlib.contextmanager
def open_notebook(capsys, *, widgets):
    InteractiveShell.clear_instance()
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    if widgets:
        shell.kernel = None
    shell.push({"f3": f3, "LOG": LOG, "requests": REQUESTS})
    shell.push({"e": f3.events("log", LOG, time="ts"), "people": f3.table("people", PEOPLE, key="user")})
    shell.run_cell("%load_ext f3nb").raise_error()
    try:
        yield Notebook(shell, capsys)
    finally:
        shell.meta["f3nb"].close()
        shell.restore_sys_module_state()
        InteractiveShell.clear_instance()
