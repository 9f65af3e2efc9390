"""Finding each row's site."""

import pandas as pd
import pytest

from sktime_wind.data.names import places_among, sites_in


@pytest.mark.parametrize("region", [(), ("north",)], ids=["panel", "hierarchy"])
def test_rows_find_their_sites_in_any_order_and_after_a_slice(region):
    index = pd.MultiIndex.from_tuples([(*region, name, row) for row, name in enumerate("acbcd")])[1:]
    a, b, c, d = ((*region, name) if region else name for name in "abcd")
    assert sites_in(index).tolist() == [c, b, d]
    assert places_among((a, b, c), index).tolist() == [2, 1, 2, -1]
