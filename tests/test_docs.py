"""The code in the manual and in the docstrings runs."""

import doctest
import pkgutil
import re
from importlib import import_module
from inspect import ismodule
from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot

import sktime_wind

ROOT = Path(__file__).parents[1]
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if PYTHON_BLOCK.search(page.read_text(encoding="utf-8"))
]


def objects_with_examples():
    found = {}
    for module in pkgutil.walk_packages(sktime_wind.__path__, "sktime_wind."):
        for member in vars(import_module(module.name)).values():
            ours = callable(member) and getattr(member, "__module__", "").startswith("sktime_wind")
            if ours and ">>>" in (member.__doc__ or ""):
                found[f"{member.__module__}.{member.__name__}"] = member
    return [pytest.param(member, id=name) for name, member in sorted(found.items())]


@pytest.fixture(autouse=True)
def empty_folder_and_no_screen(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    yield
    pyplot.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_page_runs(page):
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for block in PYTHON_BLOCK.finditer(text):
        lines_above = "\n" * text.count("\n", 0, block.start(1))  # so a traceback gives the page's line
        exec(compile(lines_above + block[1], str(page), "exec"), namespace)


@pytest.mark.parametrize("package", ["", ".baselines", ".datasets", ".evaluation", ".market"])
def test_api_page_lists_every_public_name(package):
    module = import_module(f"sktime_wind{package}")
    listed = re.findall(r"`(\w+)`", (ROOT / "docs" / "api.md").read_text(encoding="utf-8"))
    assert {name for name in module.__all__ if not ismodule(getattr(module, name))} <= set(listed)


@pytest.mark.parametrize("page", ["README.md", "CHANGELOG.md"])
def test_links_into_the_manual_lead_somewhere(page):
    """Sphinx checks the manual's own links, but does not read these two pages."""
    for path, anchor in re.findall(
        r"\]\((docs/[^)#]+)#?([^)]*)\)", (ROOT / page).read_text(encoding="utf-8")
    ):
        assert (ROOT / path).exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", (ROOT / path).read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


@pytest.mark.parametrize("member", objects_with_examples())
def test_docstring_example_gives_what_it_shows(member):
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    for example in doctest.DocTestFinder().find(member, module=False, globs={member.__name__: member}):
        runner.run(example)
    if not runner.tries:
        pytest.skip("the example reads a file that users download")
    assert not runner.failures
