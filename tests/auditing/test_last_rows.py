import f3nb as f3
from tests.auditing import world


def test_the_newest_rows_are_kept_for_the_version_that_served_them(shop, steady_log):
    kept, config = f3.audit(steady_log, shop, world.data())._findings.last_rows, shop.live("spend_1d").config
    newest = world.REQUESTS[:-6:-1]
    values = f3.Runtime(f3.link([config]), world.data()).backfill(newest)["spend_1d"]
    served = [(request.fields["ts"], value) for request, value in kept.served_by(config)]
    assert served == list(zip(newest["ts"], values, strict=True))
    assert kept.served_by(f3.compile("spend_1d", config.expr + 1)) == []
