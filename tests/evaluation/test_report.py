import base64
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from sktime.forecasting.naive import NaiveForecaster

from sktime_wind import NielsenForecaster, backtest, make_wind_farm
from sktime_wind.evaluation import write_report
from sktime_wind.market import Prices

pyplot = pytest.importorskip("matplotlib.pyplot")

ODD = r"<script>é&amp;$\oops{$</script>"
Y = make_wind_farm(n_rows=300, freq="h")[0]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.sources = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.texts.append(text)


def test_a_fleets_report_holds_every_part_and_keeps_names_as_text(tmp_path):
    prices, open_figures = Prices(50, 40, 80), pyplot.get_fignums()
    result = backtest(NaiveForecaster(), pd.DataFrame({ODD: Y, "b": Y / 2}), gate="12:00", alpha=[0.1, 0.9])
    results = {ODD: result, ("bid", 1): result.optimal_bid(prices)}
    page = Page(write_report(results, tmp_path / "report.html", title=ODD, prices=prices, reference=ODD))
    assert "script" not in page.tags
    assert page.texts.count(ODD) == 10
    assert {
        "Scores",
        "Calibration",
        "Cost of imbalance",
        "RMSE by site",
        "Coverage by month",
        "bid / 1",
    } <= set(page.texts)
    assert f"{result.costs(prices).sum():,.0f}" in page.texts
    assert f"{result.scores()['coverage'].item():.1%}" in page.texts
    images = [base64.b64decode(source.removeprefix("data:image/png;base64,")) for source in page.sources]
    assert [image[:4] for image in images] == [b"\x89PNG"] * 6
    assert pyplot.get_fignums() == open_figures


def test_a_plain_series_leaves_out_what_it_has_nothing_for(tmp_path):
    result = backtest(NielsenForecaster(), Y.reset_index(drop=True), fh=2)
    texts = Page(write_report(result, tmp_path / "report.html")).texts
    assert "NielsenForecaster" in texts
    assert not {"Calibration", "Cost of imbalance", "RMSE by month", "nan"} & set(texts)


def test_a_report_that_fails_leaves_the_old_file(tmp_path):
    (path := tmp_path / "report.html").write_text("old")
    prices = Prices(50, 40, pd.Series(np.full(9, 80), Y.index[:9]))
    with pytest.raises(ValueError, match="no shortfall price"):
        write_report(backtest(NielsenForecaster(), Y, fh=2), path, prices=prices)
    assert path.read_text() == "old"
