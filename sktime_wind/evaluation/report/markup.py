"""Text, tables and figures as HTML. Every name stays text."""

import base64
import io
import warnings
from collections.abc import Hashable
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from ...extras import import_extra
from ..indexes import plain_name
from ..plots import canvas

_SIGNIFICANT_DIGITS = 4
_LEAST_P = 0.001
STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1b1f24; max-width: 62rem; margin: 2rem auto;
  padding: 0 1rem; overflow-wrap: break-word }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #c9d1d9 }
div { overflow-x: auto; margin: 1rem 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 0.25rem 0.7rem; text-align: right; border-bottom: 1px solid #e3e8ee }
tbody th { text-align: left; font-weight: normal }
img { display: block; max-width: 100%; break-inside: avoid }
.summary { font-size: 1.15rem }
"""


def with_unit(name: str, unit: str) -> str:
    """A heading or a label."""
    return f"{name} ({unit})" if unit else name


def amount(value: float, unit: str) -> str:
    """A number in a sentence."""
    return f"{numbers(pd.Series([value]), digits=3).item()} {unit}".strip()


def numbers(values: pd.Series, form: str | None = None, digits: int = _SIGNIFICANT_DIGITS) -> pd.Series:
    """As text. Without a `form`, their decimals suit their size."""
    if form is None:
        magnitude = int(np.floor(np.log10(np.nan_to_num(values.abs().max()) or 1)))
        form = f"{{:,.{max(digits - 1 - magnitude, 0)}f}}"
    return values.map(lambda value: "" if pd.isna(value) else form.format(value))


def p_values(values: pd.Series) -> pd.Series:
    """As text, in which none reads as zero."""
    return numbers(values, "{:.3f}").mask(values < _LEAST_P, f"< {_LEAST_P}")


def heading(text: str, level: int = 2) -> str:
    """A section's title."""
    return f"<h{level}>{escape(text)}</h{level}>"


def paragraph(text: str) -> str:
    """A paragraph of plain text."""
    return f"<p>{escape(text)}</p>"


def table(columns: dict[Hashable, pd.Series]) -> str:
    """A table of these columns of text, by heading."""
    rows = list(map(plain_name, next(iter(columns.values())).index))
    cells = pd.DataFrame([own.tolist() for own in columns.values()], list(map(plain_name, columns)), rows)
    return f"<div>{cells.T.to_html(border=0, escape=True)}</div>"


def axes(width: float, height: float) -> canvas.Axes:
    """Axes for an `image`. Not pyplot's, whose figure would stay open, and show itself in a notebook."""
    return import_extra("matplotlib.figure", "plot").Figure((width, height), layout="constrained").subplots()


def image(description: str, ax: canvas.Axes, **labels: str) -> str:
    """A plot, with these labels. The browser draws its text, since matplotlib's font lacks Chinese."""
    figure: Any = ax.figure
    ax.set(**{name: canvas.text(label) for name, label in labels.items()})
    svg = io.BytesIO()
    with import_extra("matplotlib", "plot").rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
    return f'<img alt="{description}" width="{90 * figure.get_figwidth():.0f}" src="{source}">'
