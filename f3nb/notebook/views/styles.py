"""The stylesheets and the script that stand beside this file."""

from __future__ import annotations

import functools
import re
from pathlib import Path


def asset(name: str) -> str:
    return (Path(__file__).parent / "assets" / name).read_text(encoding="utf-8")


@functools.cache
def stylesheet(*names: str) -> str:
    """Without comments or line breaks, since every saved output carries a copy."""
    return re.sub(r"\s+", " ", re.sub(r"/\*.*?\*/", "", "".join(map(asset, names)), flags=re.DOTALL)).strip()
