"""A synthetic ads log. It is seeded and made up: nothing here says anything about real people or real ads."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

START = pd.Timestamp("2026-01-01", tz="UTC")
DAYS = 28
CATEGORIES = ("books", "food", "games", "garden", "music", "shoes", "sport", "travel")
PLACEMENTS = ("feed", "search", "stories")


class Ads(NamedTuple):
    requests: pd.DataFrame
    """The impressions, each with the label `clicked`."""
    impressions: pd.DataFrame
    """What was known when an ad was shown, which does not include whether it would be clicked."""
    clicks: pd.DataFrame
    """Each click at its own time, some seconds after its impression."""
    catalog: pd.DataFrame

    @property
    def sources(self) -> dict[str, pd.DataFrame]:
        return {"impressions": self.impressions, "clicks": self.clicks, "ads": self.catalog}


def generate(rows: int = 100_000, seed: int = 0) -> Ads:
    """Four weeks of impressions. A click depends on the user's habit, their favourite category and the ad's appeal."""
    rng = np.random.default_rng(seed)
    n_users, n_ads = max(rows // 200, 10), max(rows // 500, 10)
    habit, favourite = rng.normal(0, 0.8, n_users), rng.integers(len(CATEGORIES), size=n_users)
    appeal, category = rng.normal(0, 0.6, n_ads), rng.integers(len(CATEGORIES), size=n_ads)
    catalog = pd.DataFrame(
        {
            "ad_id": np.arange(n_ads),
            "category": np.array(CATEGORIES)[category],
            "price": rng.lognormal(3, 0.8, n_ads).round(2),
        }
    )

    activity, traffic = rng.lognormal(0, 0.7, n_users), 1 / np.arange(5, n_ads + 5)
    user = rng.choice(n_users, rows, p=activity / activity.sum())
    ad = rng.choice(n_ads, rows, p=traffic / traffic.sum())
    impressions = pd.DataFrame(
        {
            "ts": START + pd.to_timedelta(np.sort(rng.integers(DAYS * 86_400, size=rows)), unit="s"),
            "user_id": user,
            "ad_id": ad,
            "category": catalog["category"].to_numpy()[ad],
            "placement": rng.choice(PLACEMENTS, rows, p=[0.6, 0.25, 0.15]),
        }
    )

    log_odds = -2.8 + habit[user] + appeal[ad] + 1.5 * (favourite[user] == category[ad])
    clicked = rng.random(rows) < 1 / (1 + np.exp(-log_odds))
    clicks = impressions[clicked].reset_index(drop=True)
    clicks["ts"] += pd.to_timedelta(rng.integers(2, 90, len(clicks)), unit="s")
    return Ads(impressions.assign(clicked=clicked.astype("int64")), impressions, clicks, catalog)
