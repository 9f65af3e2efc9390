"""`python -m sktime_wind` is the command `sktime-wind`."""

from .service.command import console

if __name__ == "__main__":
    console()
