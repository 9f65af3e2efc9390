"""The command `sktime-wind`."""

import argparse
import gc
import signal
import sys
from collections.abc import Sequence

_VERBS = {
    "init": "write a commented wind.toml, and the files of a simulated fleet",
    "fit": "read the new files, and fit a model",
    "run": "read the new files, update, and write a forecast under forecasts/",
    "status": "show how the last fit or run went, site by site",
    "report": "write report.html, of the log or else of a backtest",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Do what the arguments say, and give the exit code."""
    codes = "It exits with 0 if all is well, 3 if it worked round missing input, and 1 if it failed."
    parser = argparse.ArgumentParser("sktime-wind", description=f"Wind power forecasts from files. {codes}")
    verbs = parser.add_subparsers(dest="verb", required=True)
    for name, purpose in _VERBS.items():
        verb = verbs.add_parser(name, help=purpose, description=purpose)
        verb.add_argument("folder")
        if name not in ("init", "status"):
            verb.add_argument("--now", metavar="STAMP", help="act as at this time, such as 2024-03-01T11:55")
    options = vars(parser.parse_args(arguments))
    from .service import Service  # only now, so that --help is quick

    name = options.pop("verb")
    folder = options.pop("folder")
    try:
        if name == "init":
            print(f"Wrote wind.toml and simulated files in {Service.init(folder).folder}. Now run fit.")
            return 0
        outcome = getattr(Service(folder), name)(**options)
    except (ImportError, OSError, ValueError) as error:
        print(error, *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
        return 1
    print(outcome.describe(every_site=name == "status"))
    return outcome.exit_code


def console() -> None:
    """`main`, for a process of its own."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that unfinished files are removed
    gc.set_threshold(1_000_000)  # importing torch and sktime would spend a second collecting
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    code = main()
    gc.freeze()
    sys.exit(code)
