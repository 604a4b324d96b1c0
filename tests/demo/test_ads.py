import numpy as np

from f3nb.demo import ads


def test_the_seed_decides_the_log():
    assert all(a.equals(b) for a, b in zip(ads.generate(2000), ads.generate(2000), strict=True))
    assert not ads.generate(2000).requests.equals(ads.generate(2000, seed=1).requests)


def test_embeddings_change_only_the_clicks_and_only_when_asked_for():
    plain, rich = ads.generate(2000), ads.generate(2000, embeddings=True)
    assert (len(plain.clicks), plain.clicks["ad_id"].sum()) == (183, 711)
    assert rich.impressions.equals(plain.impressions)
    assert rich.catalog.drop(columns="embedding").equals(plain.catalog)
    assert np.stack(rich.catalog["embedding"]).shape == (len(plain.catalog), ads.DIMENSIONS)
    assert not rich.clicks.equals(plain.clicks)


def test_a_click_is_known_only_after_its_impression():
    data = ads.generate(5000)
    clicked = data.requests[data.requests["clicked"] == 1].reset_index(drop=True)
    assert len(clicked) > 100
    assert clicked[["user_id", "ad_id"]].equals(data.clicks[["user_id", "ad_id"]])
    assert (data.clicks["ts"] > clicked["ts"]).all()
    assert "clicked" not in data.impressions
