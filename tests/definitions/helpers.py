from pathlib import Path

SOURCES = """\
from datetime import datetime
import f3nb as f3
log = f3.events("log", None, time="ts", types={"user": int, "ts": datetime, "price": float, "clicked": int})
def spend(name, size="1d", owner="ads", **more):
    return f3.compile(name, log.by("user").window(size).sum(log.price), owner=owner, **more)
"""


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, encoding="utf-8")


def define(path, text):
    """A file whose first line brings in f3, log and spend."""
    write("defs/sources.py", SOURCES)
    write(f"defs/{path}", f"from sources import f3, log, spend\n{text}\n")
