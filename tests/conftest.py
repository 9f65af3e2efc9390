import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real wind data; tests that ask for it skip where there is none."""
    folder = os.environ.get("SKTIME_WIND_DATA")
    if not (folder and Path(folder).is_dir()):
        pytest.skip("set SKTIME_WIND_DATA to the folder of real data")
    return Path(folder)
