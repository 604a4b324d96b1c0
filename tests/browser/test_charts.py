import base64
import re

import numpy as np
import pandas as pd
import pytest

from f3nb.notebook.views import charts

DAYS = pd.Series(pd.date_range("2026-01-01", periods=99, tz="UTC"))
CHARTS = {
    "a tick at the right edge": lambda: charts.distribution({"": pd.Series(np.linspace(0, 1920, 99))}),
    "a long tick at the right edge": lambda: charts.distribution({"": pd.Series(np.linspace(0, 575_000, 99))}),
    "an exponent below": lambda: charts.distribution({"": pd.Series(np.linspace(-1.2e6, 0, 99))}),
    "wide texts": lambda: charts.distribution({"": pd.Series(["W" * 20, "M" * 20])}),
    "long values": lambda: charts.over_time(DAYS, np.linspace(-900_000, 0, 99)),
    "close values": lambda: charts.over_time(DAYS, np.linspace(1000, 1000.0001, 99)),
    "an exponent": lambda: charts.over_time(DAYS, np.linspace(0, 1e12, 99)),
    "small means": lambda: charts.label_by_value(pd.Series([-0.00025, 0.0005], index=[-1.234e9, 1.234e9])),
    "slots": lambda: charts.lifetimes([(0, 0, 19_100), (700, 3, 9)]),
}
CUT_OFF = """svg => {
    const frame = svg.getBoundingClientRect();
    const sticksOut = box =>
        box.left < frame.left || box.right > frame.right || box.top < frame.top || box.bottom > frame.bottom;
    const texts = [...svg.querySelectorAll("text")];
    return [texts.length, texts.filter(text => sticksOut(text.getBoundingClientRect())).map(text => text.textContent)];
}"""


@pytest.mark.parametrize("name", CHARTS)
def test_no_label_is_cut_off(browser, name):
    with browser.new_page() as page:
        page.set_content(base64.b64decode(re.search(r'base64,([^"]+)', CHARTS[name]())[1]).decode())
        labels, cut_off = page.locator("svg").evaluate(CUT_OFF)
    assert labels > 3
    assert cut_off == []
