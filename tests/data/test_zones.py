"""Zones have the rules of the tzdata package, whatever the system's are."""

import datetime
import importlib.resources
import os
import subprocess
import sys

import dateutil.tz
import numpy as np
import pandas as pd
import pytest

from f3nb.data import open_dataset
from f3nb.data.zones import load_zone
from f3nb.errors import DataError
from tests.data.helpers import ns

DOCTORED = """
import datetime, zoneinfo, dateutil.tz, os, pandas as pd, f3nb as f3
from f3nb.plan.resources import Zone
from f3nb.runtime.constants import build_table

noon, system = datetime.datetime(2026, 7, 1, 12), zoneinfo.ZoneInfo("Europe/Berlin")
assert system.utcoffset(noon).seconds == 9 * 3600
for zone in ("Europe/Berlin", system, dateutil.tz.tzfile(os.environ["TZDIR"] + "/Europe/Berlin")):
    for values in ([noon], [str(noon)], pd.Series([noon])):
        assert f3.read({"ts": values}, time="ts", timezone=zone)["ts"][0].hour == 10
assert build_table(Zone("Europe/Berlin"), None).arrays[0][-1] == 7200
assert zoneinfo.ZoneInfo("Europe/Berlin") is system and zoneinfo.TZPATH == (os.environ["TZDIR"],)
try:
    f3.read({"ts": [noon]}, timezone="Europe/Atlantis")
except f3.F3Error:
    print("agreed")
"""


@pytest.mark.timeout(300)
def test_the_systems_rules_change_nothing(tmp_path):
    folder = tmp_path / "zoneinfo"
    (folder / "Europe").mkdir(parents=True)
    tokyo = importlib.resources.files("tzdata").joinpath("zoneinfo", "Asia", "Tokyo").read_bytes()
    for name in ("Berlin", "Atlantis"):
        (folder / "Europe" / name).write_bytes(tokyo)
    environment = os.environ | {"PYTHONTZPATH": str(folder), "TZDIR": str(folder)}
    done = subprocess.run([sys.executable, "-c", DOCTORED], env=environment, capture_output=True, text=True)
    assert done.stdout == "agreed\n", done.stderr


@pytest.mark.parametrize("name", ["America/Sao_Paulo", "Australia/Lord_Howe", "Europe/Dublin", "Pacific/Apia"])
def test_wall_clocks_agree_with_zoneinfo(name):
    zone, epoch = load_zone(name), datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
    walls = [*pd.date_range("2011-01-01", "2012-01-05", freq="47min"), *pd.date_range("1890", "2100", periods=500)]
    walls = [wall.floor("s").to_pydatetime() for wall in walls]
    clear = [zone.utcoffset(wall) == zone.utcoffset(wall.replace(fold=1)) for wall in walls]
    stamps = np.array(walls, "datetime64[s]")
    expected = [(wall.replace(tzinfo=zone) - epoch) // datetime.timedelta(seconds=1) * 10**9 for wall in walls]
    assert np.array_equal(open_dataset({"ts": stamps[clear]}, timezone=name).times("ts"), np.array(expected)[clear])
    assert not all(clear)
    for wall in stamps[np.invert(clear)].tolist():
        skipped = zone.utcoffset(wall) < zone.utcoffset(wall.replace(fold=1))
        with pytest.raises(DataError, match="never occurs" if skipped else "occurs twice"):
            open_dataset({"ts": [wall]}, timezone=name).times("ts")


@pytest.mark.parametrize(
    "zone",
    [
        *("+02:00", "UTC+02:00", "Etc/GMT-2", "dateutil/Europe/Berlin"),
        datetime.timezone(datetime.timedelta(hours=2)),
        dateutil.tz.gettz("Europe/Berlin"),
        dateutil.tz.tzstr("CET-1CEST,M3.5.0,M10.5.0/3"),
    ],
)
def test_other_ways_to_give_a_zone(zone):
    assert open_dataset({"ts": ["2026-07-01 12:00"]}, timezone=zone).times("ts").tolist() == [ns("2026-07-01 10:00")]


@pytest.mark.parametrize(("zone", "example"), [("new_york", "America/New_York"), ("GMT+2", "Europe/Berlin")])
def test_a_near_zone_is_offered_unless_it_means_the_opposite(zone, example):
    with pytest.raises(DataError, match=f"such as '{example}'"):
        open_dataset({}, timezone=zone)
