"""Progress bars for `verbose=True`."""

import math
from types import TracebackType
from typing import Self

from tqdm.auto import tqdm


class Progress:
    """A bar on standard error. Switched off, it costs nothing."""

    def __init__(self, shown: bool, label: str) -> None:
        self.shown = shown
        self._first: float | None = None
        layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
        self._bar = tqdm(total=100, desc=label, bar_format=layout, miniters=0) if shown else None

    def show(self, fraction: float, note: str) -> None:
        if self._bar is not None:
            self._bar.set_postfix_str(note, refresh=False)
            self._bar.update(max(0, int(100 * min(fraction, 1)) - self._bar.n))

    def approach(self, name: str, figure: float, goal: float) -> None:
        """Show a figure that falls towards its goal, on a logarithmic scale."""
        if self._bar is not None and math.isfinite(figure):
            self._first = max(figure, self._first or 0)
            done = 1 if figure <= goal else math.log(self._first / figure) / math.log(self._first / goal)
            self.show(done, f"{name} {figure:.1e}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        if self._bar is not None:
            self._bar.close()


SILENT = Progress(False, "")
