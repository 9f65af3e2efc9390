"""What the transformers share: their declarations, and the rows that some of them remember."""

from collections.abc import Hashable
from typing import Any, Self

import pandas as pd
from sktime.transformations.base import BaseTransformer

from ..data.panel import Panel
from ..data.tally import one_warning
from ..sktime_patches import PatchedTransformer, next_state


class WindTransformer(PatchedTransformer):
    """By default, each column of the output is made from its namesake, and from no later row."""

    _tags: dict[str, Any] = {
        "authors": "sktime_wind developers",
        "maintainers": "sktime_wind developers",
        "fit_is_empty": False,
        "transform-returns-same-time-index": True,
        "capability:missing_values": True,
    }

    @property
    def is_causal(self) -> bool:
        """Whether a row's output depends on no later row. `backtest` batches a pipeline of such steps."""
        return True

    def sources(self, column: Hashable) -> list[Hashable]:
        """The columns of the input that a column of the output is made from, at any site."""
        if not hasattr(self, "_by_site"):
            return self._sources(column)
        # On a panel, sktime fits a transformer for each site, and the one that holds them learns nothing.
        by_site = self._by_site.estimators.values()
        return list(dict.fromkeys(source for own in by_site for source in own.sources(column)))

    def _sources(self, column: Hashable) -> list[Hashable]:
        """`sources` for one series."""
        return [column]

    def transform(self, X: Any, y: Any = None) -> Any:
        """Transform X. None gives None, as a pipeline needs when it predicts with no X."""
        with one_warning():
            return None if X is None else super().transform(X, y)


class RememberingTransformer(WindTransformer):
    """Keeps its recent rows by their stamps, so that a series fed in chunks gives the same as the whole."""

    _spare_rows: int  # kept beyond what the newest update needs, for a later one that overlaps it
    _recent: Panel

    def update(self, X: Any, y: Any = None, update_params: bool = True) -> Self:
        """Remember the rows of `X`, so that the rows after them are treated as in the whole series.

        They replace remembered rows from their first stamp to their last. Nothing is learned, and the rows
        are needed whatever `update_params` is. If the update fails, the transformer is left as it was.
        """
        with next_state(self) as draft:
            BaseTransformer.update(draft, X, y, update_params=True)
        return self

    def _reach(self) -> int:
        """How many earlier rows a row's output depends on."""
        raise NotImplementedError

    def _blank(self, index: pd.Index) -> Panel:
        """An empty panel for a chunk of the fitted series."""
        if index.nlevels > 1 or not hasattr(self, "_recent"):
            raise ValueError("X must be a panel if, and only if, the X given to fit was. Fit again.")
        return Panel.blank(index, self._recent.roles, self._recent.grid)

    def _remembered(self, first: int, last: int) -> Panel:
        return self._recent.span(first, last)

    def _after_history(self, chunk: Panel) -> Panel:
        """The chunk, behind the remembered rows that it depends on."""
        return self._remembered(chunk.first_row - self._reach(), chunk.first_row).join(chunk)

    def _remember(self, chunk: Panel) -> None:
        """Keep the chunk, which a pipeline transforms next, and the rows to either side."""
        recent = self._recent
        recent.grid.check_no_stray(chunk.rows, known_until=recent.last_row)
        # A chunk far ahead may have stray stamps, and must not push out the rows before it.
        oldest = max(
            min(chunk.first_row, recent.last_row) - self._reach() - self._spare_rows, recent.first_row
        )
        self._recent = self._remembered(oldest, max(recent.last_row, oldest)).join(chunk)
