"""A few of the audited shop's features, live at once, and the faults that its server may meet."""

import numpy as np
import pandas as pd

import f3nb as f3
from tests.auditing import world
from tests.auditing.world import FAULT, SALES, SERVED_FROM
from tests.release.helpers import put_live, put_shadow

PRICED = ["dearest_6h", "per_visit_6h", "spend_6h", "dearest_1d", "spend_1d"]
IN_CENTS = SALES.assign(price=SALES["price"].where(SALES["ts"] < FAULT, SALES["price"] * 100))
NO_USER = SALES.assign(user=SALES["user"].where(SALES["ts"] < FAULT))
LATE = SALES["ts"] + pd.to_timedelta(40 * (np.arange(len(SALES)) % 5 == 0), "min")
DECLARE = 'sales, users = f3.events("sales", {}, time="ts"), f3.table("users", world.USER_ROWS, key="user")'
SETUP = """import f3nb as f3
from tests.auditing import world
from tests.notebook.monitored import IN_CENTS, NO_USER, SALES
%load_ext f3nb
%f3registry shop.db --no-worker
"""
SHADOW = 'sales.by("user").window("2d").count()'


def release(folder, *, shadows=True):
    """`dearest_6h` has a version to return to. `visits_1d` has a shadow, and `newcomer` is nothing but one."""
    registry, defined = f3.Registry(folder / "shop.db"), world.features()
    week = world.make_requests(2, 300, SERVED_FROM - pd.Timedelta("7D"), SERVED_FROM)
    registry.set_sample(week, world.data(SALES[SALES["ts"] < SERVED_FROM]))
    put_live(registry, f3.compile("dearest_6h", defined["dearest_7d"]))
    put_live(registry, *(f3.compile(name, defined[name]) for name in [*PRICED, "visits_1d", "last_shop", "age"]))
    if shadows:
        longer = eval(SHADOW, {"sales": f3.events("sales", SALES, time="ts")})
        put_shadow(registry, f3.compile("visits_1d", longer), f3.compile("newcomer", defined["last_shops"]))
    return registry
