import base64
import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from sktime.forecasting.naive import NaiveForecaster

from sktime_wind import NielsenForecaster, align_runs, backtest, make_wind_farm
from sktime_wind.baselines import RidgeBaseline
from sktime_wind.evaluation import write_report
from sktime_wind.evaluation.report import references
from sktime_wind.evaluation.report.markup import p_values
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
    assert page.texts.count(ODD) >= 8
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
    images = [base64.b64decode(source.removeprefix("data:image/svg+xml;base64,")) for source in page.sources]
    assert [(b"<svg" in image, b"<script" in image) for image in images] == [(True, False)] * 5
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


def fleet_with_a_derate():
    y, X = make_wind_farm(3000, freq="15min", n_sites=3)
    y.attrs, names = {}, {"site_0": "风电场"}
    y, X = y.rename(names, level="site"), X[["nwp_speed"]].rename(names, level="site")
    return y.mask((np.arange(9000) // 1500 == 3)[:, None], 0.4 * y), X


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_day_ahead_report_opens_with_three_sentences_and_rivals_that_do_not_flatter(tmp_path):
    y, X = fleet_with_a_derate()
    result = backtest(RidgeBaseline(8, known_future=["nwp_speed"]), y, X, gate="12:00", start=0.5)
    path = write_report(
        result, tmp_path / "report.html", prices=Prices(50, 40, 80), X=X, unit="MW", currency="€"
    )
    page, html = Page(path), path.read_text("utf-8")
    sentences = re.search('"summary">(.*)</p>', html)[1].split(". ")
    assert len(sentences) == 3
    assert f"produced {result.stitched()['actual'].sum() / 4:,.0f} MWh" in sentences[0]
    assert ("a plain power curve missed by" in sentences[1], " € in imbalances" in sentences[2]) == (
        True,
        True,
    )
    assert {"climatology", "RMSE (MW)", "Total (€)", "The worst days"} <= set(page.texts)
    assert p_values(pd.Series([1e-9, 0.0123, np.nan])).tolist() == ["< 0.001", "0.012", ""]
    assert "for 12.25 to 36 hours ahead" in html
    short = html[html.index("Sites that fall short") : html.index("<h2>Scores")]
    assert html.index("Cost of imbalance") < html.index(short)
    assert ("site_1" in short, "site_2" in short) == (True, False)
    drawn = "".join(base64.b64decode(source.partition(",")[2]).decode() for source in page.sources)
    assert (">风电场<" in drawn, ">hours ahead<" in drawn) == (True, True)


@pytest.mark.parametrize("as_runs", [False, True])
def test_the_references_read_no_power_after_a_cutoff(as_runs):
    y, X = make_wind_farm(900, freq="h")
    X = X[["nwp_speed"]]
    if as_runs:
        issued = y.index[:-48:12].repeat(48)
        valid = issued + pd.to_timedelta(np.arange(len(issued)) % 48 + 1, unit="h")
        runs = pd.DataFrame(
            {"issue_time": issued, "valid_time": valid, "speed": X["nwp_speed"][valid].to_numpy()}
        )
        X = align_runs(runs, y.index, "0h", 36)
    found = []
    for own in (y, y.mask(y.index > y.index[750], y / 2)):
        result = backtest(NielsenForecaster(), own, fh=36, start=y.index[700], step=5)
        both = references.climatology(result), references.power_curve(result, X)[0]
        found.append(pd.concat([each.forecasts[: y.index[750]] for each in both]))
        assert both[1].scores()["rmse"].item() < both[0].scores()["rmse"].item()
    assert found[0].equals(found[1])
    assert found[0].iloc[0, 0] == pytest.approx(y[700 % 24 : 700 : 24].mean())
