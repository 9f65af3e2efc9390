import pytest

from sktime_wind import read_measurements


@pytest.fixture
def read(tmp_path):
    """Write lines to a CSV file, and read it back."""

    def write_and_read(*lines, **arguments):
        path = tmp_path / "export.csv"
        path.write_bytes("".join(f"{line}\n" for line in lines).encode())
        return read_measurements(path, **arguments)

    return write_and_read
