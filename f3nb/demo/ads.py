"""A synthetic ads log. It is seeded and made up: nothing here says anything about real people or real ads."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

START = pd.Timestamp("2026-01-01", tz="UTC")
DAYS = 28
CATEGORIES = ("books", "food", "games", "garden", "music", "shoes", "sport", "travel")
PLACEMENTS = ("feed", "search", "stories")
DIMENSIONS = 16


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


def generate(rows: int = 100_000, seed: int = 0, *, embeddings: bool = False) -> Ads:
    """Four weeks of impressions. A click depends on the user's habit, their favourite category and the ad's appeal.

    With `embeddings`, it also depends on how the ad's style suits the user's taste, and on how often the user has
    lately seen it. The catalog then has each ad's `embedding`: a noisy view of its style, which owes nothing to clicks.
    """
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
    if embeddings:
        # A stream of its own, so that the impressions are the same either way.
        extra = np.random.default_rng([seed, 1])
        taste, style = extra.normal(size=(n_users, DIMENSIONS)), extra.normal(size=(n_ads, DIMENSIONS))
        catalog["embedding"] = list((style + extra.normal(0, 0.5, style.shape)).astype(np.float32))
        log_odds += 0.7 * (taste[user] * style[ad]).sum(axis=1) / np.sqrt(DIMENSIONS) - 0.5 * _weariness(impressions)
    clicked = rng.random(rows) < 1 / (1 + np.exp(-log_odds))
    clicks = impressions[clicked].reset_index(drop=True)
    clicks["ts"] += pd.to_timedelta(rng.integers(2, 90, len(clicks)), unit="s")
    return Ads(impressions.assign(clicked=clicked.astype("int64")), impressions, clicks, catalog)


def _weariness(impressions: pd.DataFrame) -> np.ndarray:
    """The user's earlier sights of each ad, each of which counts half as much after three days."""
    growth = 2 ** ((impressions["ts"] - START) / pd.Timedelta(days=3))
    return np.asarray(growth.groupby([impressions["user_id"], impressions["ad_id"]]).cumsum() / growth - 1)
