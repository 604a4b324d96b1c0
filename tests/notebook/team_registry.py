"""A registry that several teams have filled."""

import f3nb as f3
from tests.release.helpers import DATA, REQUESTS, add_click_model, ads, log, put_live, rate

CTR = rate("7d")


def fill(location):
    registry = f3.Registry(location)
    registry.set_sample(REQUESTS, DATA)
    spend = {size: log.by("user").window(size).sum(log.price) for size in ("1h", "6h", "1d", "7d", "30d")}
    views = {size: log.by("ad").window(size).count() for size in ("1h", "6h", "1d", "7d")}
    put_live(
        registry,
        f3.compile("ctr", rate("1d"), owner="ads", description="How often the user clicks."),
        f3.compile("ctr", CTR, owner="ads", description="How often the user clicks."),
        f3.compile("click_rate", CTR, owner="Growth team"),
        f3.compile("ad_ctr_log", CTR.log1p(), owner="Growth team", description="The user's <b>rate</b>, flattened."),
        f3.compile("bid", ads.lookup("bid"), owner="auction", description="What the advertiser would spend."),
        f3.compile("slot", f3.request("position", float).log1p()),
        *[f3.compile(f"spend_{size}", each, owner="payments") for size, each in spend.items()],
        *[f3.compile(f"views_{size}", each, owner="ads") for size, each in views.items()],
    )
    add_click_model(registry, ["ctr", "ad_ctr_log"], name="ranker")
    add_click_model(registry, ["ctr", "bid"], name="pacing")
    return registry
