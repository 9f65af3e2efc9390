from importlib.metadata import version as installed_version

project = "sktime_wind"
release = installed_version("sktime-wind")
copyright = "sktime_wind developers"

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
html_theme = "furo"
myst_heading_anchors = 3

default_role = "code"
autodoc_default_options = {"exclude-members": "get_test_params"}
autodoc_inherit_docstrings = False
autodoc_typehints = "none"  # the docstrings give the types
napoleon_google_docstring = False
napoleon_use_ivar = True
