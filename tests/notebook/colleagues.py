"""A colleague who uses the same registry as a notebook."""

import contextlib
import re

import f3nb as f3
from f3nb.release import Check
from tests.notebook.helpers import LOG, REQUESTS
from tests.release.helpers import queue_of

JOIN = "%f3registry team.db --no-worker"


def body(days):
    return f'e.by("user").window("{days}d").count()'


class Team:
    """The colleague, and a worker that passes or fails whatever is next."""

    def __init__(self, monkeypatch, location="team.db"):
        self._monkeypatch, self.registry = monkeypatch, f3.Registry(location)
        self.registry.set_sample(REQUESTS, {"log": LOG})

    def queue(self, days, author="colleague", **options):
        config = f3.compile("n", f3.events("log", LOG, time="ts").by("user").window(f"{days}d").count())
        with self._monkeypatch.context() as patch:
            patch.setenv("F3NB_AUTHOR", author)
            return self.registry.submit(config, **options)

    def work(self, status="pass"):
        queue = queue_of(self.registry)
        if claim := queue.claim("standard", "worker", 60):
            queue.finish(claim, [Check("runs", status, "As the test says.")])

    def ship(self, *versions, **options):
        for days in versions:
            self.queue(days, **options)
            self.work()

    @contextlib.contextmanager
    def untouched(self):
        before = self.registry.revision()
        yield
        assert self.registry.revision() == before


def old_button(page, label):
    """Presses a button as it is drawn now, however the view is drawn later."""
    page.panel.refresh()
    found = re.search(rf'data-action="(\w+)" data-argument="([^"]*)"[^>]*>{label}</button>', page.html)
    return lambda: page.send(*found.groups(), folder="out")


def release_tab(notebook, days):
    card = notebook.card("n", body(days))
    card.press("Release")
    return card
