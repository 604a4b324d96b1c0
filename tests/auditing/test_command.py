import pytest

from f3nb.cli import main
from tests.auditing import world
from tests.auditing.test_drift import IN_CENTS
from tests.auditing.world import END, SALES
from tests.serving.helpers import Server


@pytest.fixture
def flags(shop, tmp_path):
    def flags(sales=SALES):
        sales.to_parquet(tmp_path / "sales.parquet")
        world.USER_ROWS.to_csv(tmp_path / "users.csv", sep=";", index=False)
        return ["--registry", shop.location, "--data", f"sales={tmp_path}/sales.parquet", f"users={tmp_path}/users.csv"]

    return flags


def test_it_exits_with_0_on_equal_data(steady_log, flags, capsys):
    assert main(["audit", steady_log, *flags()]) == 0
    assert (
        "1,200 logged rows of 23 features, up to 2026-03-31 23:37:46 UTC.\nNo mismatches.\nNo drift"
        in capsys.readouterr().out
    )


def test_times_may_be_numbers_in_a_stated_unit(steady_log, flags, capsys):
    in_numbers = SALES.assign(ts=SALES["ts"].dt.as_unit("ns").astype("int64"))
    assert main(["audit", steady_log, *flags(in_numbers), "--unit", "ns"]) == 0
    assert "No mismatches." in capsys.readouterr().out


@pytest.mark.parametrize(
    ("limits", "complaints"),
    [
        ([], ["9 features past --max-mismatch", "1 cause past --max-drift"]),
        (["--max-mismatch", "0.2"], ["1 cause past --max-drift"]),
        (["--max-mismatch", "0.2", "--max-drift", "1", "--since", "1d"], ["9 features past --max-mismatch"]),
        (["--max-mismatch", "0.2", "--max-drift", "1"], []),
    ],
)
def test_it_exits_with_1_past_a_threshold(steady_log, flags, capsys, limits, complaints):
    assert main(["audit", steady_log, *flags(IN_CENTS), *limits]) == bool(complaints)
    out, errors = capsys.readouterr()
    assert "sales.price: offline data differs" in out
    assert errors.splitlines() == [f"f3nb: {it}." for it in complaints]


def test_what_could_not_be_checked_does_not_pass(steady_log, flags, capsys):
    assert main(["audit", steady_log, *flags()[:-1]]) == 1
    assert "1 feature not recomputed" in capsys.readouterr().err
    for limit in ("5", "nan", "-1"):
        assert main(["audit", steady_log, *flags(), f"--max-mismatch={limit}"]) == 1
        assert "must be from 0 to 1" in capsys.readouterr().err


@pytest.mark.slow
def test_the_log_of_a_real_server(flags, tmp_path, capsys):
    log, late = tmp_path / "log", SALES[-40:-20]
    server = Server(*flags(SALES.drop(late.index)), "--log", log, "--log-share", 1, log=tmp_path / "server.log")
    try:
        call = {"request": {"basket": 3, "ts": END.isoformat()}, "candidates": {"user": list(range(world.USERS))}}
        assert server.http.post("/score", json=call).is_success
        assert server.post(world.as_json(late), source="sales").is_success
        assert server.http.post("/score", json=call).is_success
        server.process.terminate()
        server.process.wait(30)
    finally:
        server.close()
    assert main(["audit", str(log), *flags()]) == 1
    out = capsys.readouterr().out
    assert (f"{2 * world.USERS} logged rows" in out, "sales: late rows" in out, "differs" in out) == (True, True, False)
