"""A registry of version 3 and an export with shadows must open whole, and earlier registries must take shadows.

The files in v3_shadows/ are never edited or made again: if a test here fails, the code must change. They are laid out
as those in v1/, and made from its rows. "seen" has a shadow beside it, "promoted" is a shadow that waits to go live,
and "waiting" is queued as a shadow.
"""

import json
from pathlib import Path

import pytest

import f3nb as f3
from f3nb.export import read_export
from tests.compatibility.reading import assert_values, record_of, restored
from tests.release.helpers import put_shadow, wave_through

FOLDER = Path(__file__).parent / "v3_shadows"
RECORDED = json.loads((FOLDER / "recorded.json").read_bytes())
ROWS = FOLDER.with_name("v1") / "data"


def test_the_registry_and_its_export_hold_the_same_shadows(tmp_path):
    registry = restored(FOLDER, tmp_path / "registry.db")
    assert [record_of(registry, each) for each in reversed(registry.recent())] == RECORDED["releases"]
    snapshot = read_export(FOLDER / "export")
    assert snapshot == registry.snapshot()
    for kind, plan in {"live": f3.load(FOLDER / "export"), "shadows": f3.link(snapshot.shadows.values())}.items():
        assert_values(RECORDED[kind], plan, ROWS / "requests.csv", {"log": ROWS / "log.csv"})
    wave_through(registry)
    assert [each.state for each in reversed(registry.recent())] == ["live", "shadow", "live", "shadow"]


@pytest.mark.parametrize("earlier", ["v1", "v2_registry"])
def test_an_earlier_registry_takes_a_shadow(tmp_path, earlier):
    registry = restored(FOLDER.with_name(earlier), tmp_path / "registry.db")
    wave_through(registry)
    before = registry.snapshot()
    assert before.shadows == {}
    name, config = next(iter(before.configs.items()))
    (shadow,) = put_shadow(registry, f3.compile(name, config.expr, description="In other words."))
    assert (registry.snapshot().releases, registry.shadow(name)) == (before.releases, shadow)
    registry.promote(name)
    wave_through(registry)
    assert registry.live(name).id == shadow.id
    assert registry.rollback(name).id == before.releases[name]
