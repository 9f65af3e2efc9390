"""What the transformers share: their declarations, and the rows that some of them remember."""

from collections.abc import Hashable
from typing import Any, Self

from sktime.transformations.base import BaseTransformer

from ..data.panel import Panel
from ..saving import Versioned
from ..sktime_patches import Atomic


class WindTransformer(Versioned, Atomic, BaseTransformer):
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
        """The columns of the input that a column of the output is made from."""
        return [column]


class RememberingTransformer(WindTransformer):
    """Keeps its recent rows by their stamps, so that a series fed in chunks gives the same as the whole."""

    _spare_rows: int  # kept beyond what the newest update needs, for a later one that overlaps it
    _recent: Panel

    def update(self, X: Any, y: Any = None, update_params: bool = True) -> Self:
        """Remember the rows of `X`, so that the rows after them are treated as in the whole series.

        They replace remembered rows from their first stamp to their last. Nothing is learned, and the rows
        are needed whatever `update_params` is. If the update fails, the transformer is left as it was.
        """
        with self._next_state() as draft:
            BaseTransformer.update(draft, X, y, update_params=True)
        return self

    def _reach(self) -> int:
        """How many earlier rows a row's output depends on."""
        raise NotImplementedError

    def _remembered(self, first: int, last: int) -> Panel:
        return self._recent.span(first, last)

    def _after_history(self, chunk: Panel) -> Panel:
        """The chunk, behind the remembered rows that it depends on."""
        return self._remembered(chunk.first_row - self._reach(), chunk.first_row).join(chunk)

    def _remember(self, chunk: Panel) -> None:
        """Keep the chunk, which a pipeline transforms next, and the rows to either side."""
        recent = self._recent
        oldest = max(chunk.first_row - self._reach() - self._spare_rows, recent.first_row)
        self._recent = self._remembered(oldest, max(recent.last_row, oldest)).join(chunk)
