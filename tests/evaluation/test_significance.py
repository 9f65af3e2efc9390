import numpy as np
import pandas as pd
import pytest

from sktime_wind import diebold_mariano

e1 = np.fromstring(
    "0.002241 -0.000662 -1.200003 -4.000218 3.799374 3.401005 -1.199692 -0.80049 -1.200049 3.399847 "
    "7.000709 2.200989 -4.800166 -1.201043 3.400168 3.000709 0.400268 -6.800169 -2.401259 1.200112",
    sep=" ",
)
e2 = np.fromstring(
    "0.121 8.062227 -0.918943 -1.795244 5.343128 2.045982 -0.607326 0.551682 -0.763324 4.122947 "
    "5.878533 1.282833 -3.485423 1.197137 3.170931 2.340846 0.496229 -5.984136 0.153711 0.420795",
    sep=" ",
)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, (-0.14391796, 0.88708076)),
        ({"power": 1}, (0.28096262, 0.78177584)),
        ({"h": 3}, (-0.15369589, 0.87947022)),
        ({"h": 3, "weights": "bartlett"}, (-0.13841363, 0.89136999)),
    ],
)
def test_gives_the_values_of_the_r_forecast_package(options, expected):
    test = diebold_mariano(e1, e2, **options)
    assert (test.statistic, test.pvalue) == pytest.approx(expected, abs=1e-8)


def test_repeating_a_lead_or_changing_the_unit_adds_no_evidence():
    wide = [1e200 * np.column_stack([errors] * 5) for errors in (e1, e2)]
    assert diebold_mariano(*wide, h=3) == pytest.approx(diebold_mariano(e1, e2, h=3))


def test_a_pair_with_a_gap_is_left_out():
    assert diebold_mariano(np.r_[e1, np.nan], np.r_[e2, 9]) == pytest.approx(diebold_mariano(e1, e2))


def test_losses_that_never_vary_have_a_definite_answer():
    assert diebold_mariano(e1, -e1) == (0, 1)
    assert diebold_mariano([1] * 8, [2] * 8) == (-np.inf, 0)


def test_a_negative_variance_falls_back_to_bartlett_weights():
    swings = [3, 0] * 10, [1, 1] * 10
    assert diebold_mariano(*swings, h=2) == diebold_mariano(*swings, h=2, weights="bartlett")
    assert 0 < diebold_mariano(*swings, h=2).statistic < np.inf


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"e2": e2[1:]}, "one shape"),
        ({"e1": pd.Series(e1), "e2": pd.Series(e2, range(1, 21))}, "different cutoffs"),
        ({"e2": e2 * np.inf}, "infinite"),
        ({"h": 20}, "more than h=20"),
        ({"h": 0}, "h must be"),
        ({"power": 0}, "power must be"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        diebold_mariano(**{"e1": e1, "e2": e2} | options)
