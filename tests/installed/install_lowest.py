"""`pip install`, with every dependency but torch held at the lowest version that pyproject.toml allows."""

import re
import subprocess
import sys
import tempfile
import tomllib
from itertools import chain
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
requirements = chain(project["dependencies"], *project["optional-dependencies"].values())
# A constraint may not name an extra, as dask[distributed] does.
pins = [re.sub(r"\[.*\]", "", requirement).replace(">=", "==") for requirement in requirements]
# The lowest torch is gigabytes of CUDA, and too old for the baselines extra.
pins = [pin for pin in pins if not pin.startswith("torch==")]

with tempfile.TemporaryDirectory() as folder:
    constraints = Path(folder, "lowest.txt")
    constraints.write_text("\n".join(pins))
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--constraint", constraints]
    sys.exit(subprocess.call([*pip, *sys.argv[1:]]))
