"""The samples that a checker has open. A notebook stores many that hold different columns of the same rows."""

from __future__ import annotations

import contextlib
import functools
import json
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping

from f3nb.errors import F3Error
from f3nb.names import folded
from f3nb.release.store.samples import Description, Sample, blob_reader, described
from f3nb.release.store.stored_rows import Loaded

_MOST_SAMPLES = 4


class Shelf:
    """Keeps the last few samples open, and each column once."""

    def __init__(self, fetch: Callable[[str], bytes]) -> None:
        self._fetch = fetch
        self._loaded: Loaded = weakref.WeakValueDictionary()
        self._kept = functools.lru_cache(_MOST_SAMPLES)(lambda id, text: self._open(id, json.loads(text)))
        self._description = functools.lru_cache(_MOST_SAMPLES)(lambda id: described(blob_reader(id, fetch)(id)))

    def sample(self, id: str) -> Sample:
        return self._kept(id, json.dumps(self._description(id)))

    def unions(self, ids: Iterable[str]) -> Iterator[tuple[dict[str, Sample], Sample]]:
        """Those that can be opened, in groups. Each comes with one sample that has the columns of all its members."""
        descriptions = {}
        for id in dict.fromkeys(ids):
            with contextlib.suppress(F3Error):
                descriptions[id] = self._description(id)
        for members, union in _unions(descriptions):
            whole = self._kept(members[0], json.dumps(union))
            yield {id: self._open(id, descriptions[id]) if members[1:] else whole for id in members}, whole

    def _open(self, id: str, description: Description) -> Sample:
        return Sample.from_description(description, blob_reader(id, self._fetch), self._loaded)


def _unions(descriptions: Mapping[str, Description]) -> list[tuple[list[str], Description]]:
    found: list[tuple[list[str], Description]] = []
    for id, description in descriptions.items():
        for position, (members, so_far) in enumerate(found):
            if both := _joined(so_far, description):
                found[position] = [*members, id], both
                break
        else:
            found.append(([id], description))
    return found


def _joined(a: Description, b: Description) -> Description | None:
    if a["format"] == 1 or any(a[key] != b[key] for key in ("format", "time", "label")):
        return None
    requests = _joined_tables(a["requests"], b["requests"])
    common = {
        name: _joined_tables(a["sources"][name], b["sources"][name]) for name in a["sources"].keys() & b["sources"]
    }
    if not requests or not all(common.values()):
        return None
    return a | {"requests": requests, "sources": a["sources"] | b["sources"] | common}


def _joined_tables(a: Description, b: Description) -> Description | None:
    ours, theirs = _by_stem(a), _by_stem(b)
    if a["rows"] != b["rows"] or any(ours[stem] != theirs[stem] for stem in ours.keys() & theirs):
        return None
    return a | {"columns": [column for columns in (ours | theirs).values() for column in columns]}


def _by_stem(table: Description) -> dict[str, list[Description]]:
    """Only among those with one stem can a column change what another's name means, by its case or as its holder."""
    columns = defaultdict(list)
    for column in table["columns"]:
        columns[folded(column["name"].partition(".")[0])].append(column)
    return dict(columns)
