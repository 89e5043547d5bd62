"""Ticks whose labels never run together. This imports matplotlib, so plots import it late."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axis import Axis

from broompy.plots.canvas import LEAST_SEPARATED, separated

# In units of the font's size.
_DIGIT_WIDTH, _LINE_HEIGHT, _GAP = 0.62, 1.0, 0.7


class SeparatedNumbers(ticker.ScalarFormatter):
    """Numbers below a billion in full, with their thousands separated."""

    def __init__(self) -> None:
        super().__init__(useMathText=False)
        self.set_powerlimits((-5, 9))

    def format_ticks(self, values: Any) -> list[str]:
        labels = super().format_ticks(values)
        is_large = np.abs(values).max(initial=0) >= LEAST_SEPARATED
        return list(map(separated, labels)) if is_large else labels


class RoomyTicks(ticker.Locator):
    """As many round numbers as there is room for, judged each time that the panel is drawn."""

    def __call__(self) -> Any:
        axis: Any = self.axis
        low, high = sorted(axis.get_view_interval())
        for ticks in self._choices(low, high):
            shown = np.array([tick for tick in ticks if low <= tick <= high])
            if len(shown) < 2 or _has_room(axis, shown):
                break
        return shown

    def _choices(self, low: float, high: float) -> Iterable[Sequence[float]]:
        for most in range(min(max(self.axis.get_tick_space(), 3), 9), 0, -1):  # type: ignore[union-attr]
            ticks: Any = ticker.MaxNLocator(most, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high)
            yield ticks
        for stride in (2, 3):
            yield ticks[(low <= ticks) & (ticks <= high)][::-stride][::-1]


class RatioTicks(RoomyTicks):
    """The same on a log scale."""

    def _choices(self, low: float, high: float) -> Iterable[Sequence[float]]:
        if high / low < 5:
            yield from super()._choices(low, high)
            return
        powers = np.arange(np.floor(np.log10(low)), np.log10(high) + 1)
        for multiples in ([1, 2, 5], [1, 3]):
            yield np.outer(10**powers, multiples).ravel().tolist()
        for stride in range(1, len(powers) + 1):
            yield (10 ** powers[powers % stride == 0]).tolist()

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        return (v0 / 2, v1 * 2) if v0 == v1 > 0 else (v0, v1) if 0 < v0 < np.inf else (0.5, 2)


def _has_room(axis: Any, ticks: Any) -> bool:
    is_across = axis.axis_name == "x"
    ends = axis.get_transform().transform(np.append(ticks, axis.get_view_interval()))
    length = axis.axes.bbox.size[1 - is_across] * 72 / axis.figure.dpi
    steps = np.diff(ends[:-2]) / abs(ends[-1] - ends[-2]) * length
    letters = np.array([len(label) for label in axis.get_major_formatter().format_ticks(ticks)])
    sizes = _DIGIT_WIDTH * (letters[1:] + letters[:-1]) / 2 if is_across else _LINE_HEIGHT
    return bool((steps >= (sizes + _GAP) * axis.majorTicks[0].label1.get_size()).all())


def tick_numbers(axis: Axis) -> None:
    """Replace matplotlib's default ticks, and leave any others."""
    if type(axis.get_major_locator()) is ticker.AutoLocator:
        axis.set_major_locator(RoomyTicks())
        if type(axis.get_major_formatter()) is ticker.ScalarFormatter:
            axis.set_major_formatter(SeparatedNumbers())


def tick_ratios(axis: Axis) -> None:
    axis.set_major_locator(RatioTicks())
    axis.set_major_formatter("{x:,g}")
    axis.set_minor_locator(ticker.NullLocator())
