import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import f3nb as f3
from f3nb.demo import flights, tour
from tests.notebook.helpers import open_notebook


@pytest.fixture(scope="module")
def data():
    return flights.load()


def in_window(requests, events, key, size):
    """For each request, the count, total, late count and newest of the delays in [t - size, t), by pandas alone."""
    events = events.dropna(subset=key).sort_values("ts", kind="stable")
    delays = events.groupby(key)["delay"]
    running = events[["ts", key]].assign(
        n=delays.cumcount() + 1,
        total=delays.cumsum(),  # Whole minutes, so these sums are exact.
        late=(events["delay"] > 15).groupby(events[key]).cumsum(),
        newest=events["delay"],
    )

    def before(times):
        asked = requests[[key]].assign(ts=times)
        return pd.merge_asof(asked, running, on="ts", by=key, allow_exact_matches=False)

    end, start = before(requests["ts"]), before(requests["ts"] - pd.Timedelta(size))
    sums = end[["n", "total", "late"]].fillna(0) - start[["n", "total", "late"]].fillna(0)
    return sums.assign(mean=sums["total"] / sums["n"], newest=end["newest"].where(sums["n"] > 0))


def by_pandas(data):
    requests, departures = data.requests, data.departures
    airport = in_window(requests, departures, "origin", "3h")
    an_hour_before = requests[["origin"]].assign(ts=requests["ts"] - pd.Timedelta("1h"))
    readings = data.weather.sort_values("ts", kind="stable")
    weather = pd.merge_asof(an_hour_before, readings, on="ts", by="origin", tolerance=pd.Timedelta("3h"))
    return pd.DataFrame(
        {
            "airport_delay_3h": airport["mean"],
            "airport_late_share_3h": airport["late"] / (airport["n"] + 1),
            "plane_delay_7d": in_window(requests, departures, "tailnum", "7D")["mean"],
            "plane_last_delay": in_window(requests, departures, "tailnum", "1D")["newest"].fillna(0),
            "carrier_delay_z": ((in_window(requests, departures, "carrier", "1D")["mean"] - 12) / 15).clip(-3, 3),
            "visibility": weather["visib"],
            "plane_seats": np.log1p(requests["tailnum"].map(data.planes.set_index("tailnum")["seats"])),
            "local_hour": requests["ts"].dt.tz_convert("America/New_York").dt.hour,
        }
    )


def test_the_demos_values_match_pandas_on_every_flight(data, tmp_path, monkeypatch):
    monkeypatch.setattr(flights, "load", lambda: data)
    values = tour.run(tmp_path)
    assert values.shape == (336_776, 8)
    assert values.notna().mean().min() > 0.75
    pd.testing.assert_frame_equal(values.astype(float), by_pandas(data).astype(float), rtol=1e-9, atol=1e-9)


def test_no_flight_sees_its_own_outcome(data):
    flown = data.requests.dropna(subset="late").reset_index(drop=True)
    assert flown[["tailnum", "dest"]].equals(data.departures[["tailnum", "dest"]])
    assert (data.departures["ts"] > flown["ts"]).all()

    # The flights that left earliest are the ones that would leak.
    plan = f3.link(flights.features(data))
    for row in data.departures["delay"].nsmallest(2).index:
        others = data.sources | {"departures": data.departures.drop(index=row)}
        request = flown.loc[[row]]
        requests = pd.concat([request, request.assign(ts=request["ts"] + flights.LEAD)])
        with_it, without = (f3.Runtime(plan, sources).backfill(requests) for sources in (data.sources, others))
        assert with_it.iloc[0].equals(without.iloc[0])
        assert not with_it.iloc[1].equals(without.iloc[1]), "asked at the scheduled time, it would have"


def test_the_quickstart_defines_the_same_features(data, tmp_path, monkeypatch, capsys):
    notebook = json.loads((Path(__file__).parents[2] / "notebooks/01_quickstart.ipynb").read_text(encoding="utf-8"))
    cells = ["".join(cell["source"]) for cell in notebook["cells"] if cell["cell_type"] == "code"]
    monkeypatch.setattr(flights, "load", lambda: data)
    monkeypatch.chdir(tmp_path)
    with open_notebook(capsys, widgets=False) as shell:
        for cell in cells[:2] + [cell for cell in cells if cell.startswith("%%f3feature")]:
            shell.run(cell)
        defined = {name: config.id for name, config in f3.workspace().configs.items()}
    assert defined == {config.name: config.id for config in flights.features(data)}


def test_a_missing_package_names_the_extra(monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda _: None)
    with pytest.raises(f3.F3Error, match="extra 'lab'"):
        flights.load()
