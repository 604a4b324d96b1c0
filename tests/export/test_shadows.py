"""Shadows travel in exports to servers, and change nothing for any other reader."""

import json
from dataclasses import replace

import pytest

import f3nb as f3
from f3nb.export import read_export, write_export
from tests.export.helpers import config, export, file_of, snapshot_of


def export_beside(folder, live, **days):
    shadows = {name: config(name, days[name]) for name in sorted(days)}
    return write_export(folder, lambda: replace(snapshot_of(**live), shadows=shadows))


def manifest_of(folder):
    return json.loads((folder / "manifest.json").read_bytes())


def test_shadows_add_one_section_and_their_files_and_leave_no_trace(tmp_path):
    live = export(tmp_path, a=1)
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    written = export_beside(tmp_path, {"a": 1}, a=2, new=3)
    listed = {"a": file_of("a", 2), "new": file_of("new", 3)}
    assert manifest_of(tmp_path) == json.loads(before["manifest.json"]) | {"shadows": listed}
    assert read_export(tmp_path) == written
    assert f3.load(tmp_path).configs == live.configs
    assert list(written.of_model("model").shadows) == ["a"]

    export(tmp_path, a=1)
    assert (tmp_path / "manifest.json").read_bytes() == before["manifest.json"]
    assert (tmp_path / listed["new"]).exists()  # For readers in flight.
    export(tmp_path, a=1, b=1)
    assert not any((tmp_path / file).exists() for file in listed.values())


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_text("{")])
def test_a_damaged_shadow_is_left_out_until_the_next_export(tmp_path, damage):
    written = export_beside(tmp_path, {"a": 1}, a=2, b=3)
    damage(tmp_path / file_of("a", 2))
    assert read_export(tmp_path) == replace(written, shadows={"b": config("b", 3)})
    export_beside(tmp_path, {"a": 1}, a=2, b=3)
    assert read_export(tmp_path) == written


@pytest.mark.parametrize("listed", [None, ["a"], {"a": 1}, {"a": f"../{file_of('a', 2)}"}, {"b": file_of("a", 2)}])
def test_a_damaged_list_of_shadows_costs_no_live_feature(tmp_path, listed):
    written = export_beside(tmp_path, {"a": 1}, a=2)
    (tmp_path / "manifest.json").write_text(json.dumps(manifest_of(tmp_path) | {"shadows": listed}))
    assert read_export(tmp_path) == replace(written, shadows={})


def test_only_live_features_keep_an_export_from_being_emptied(tmp_path):
    export_beside(tmp_path, {}, a=1)
    export(tmp_path)
    export(tmp_path, a=1)
    with pytest.raises(f3.F3Error, match="no live feature"):
        export_beside(tmp_path, {}, a=1)
