"""Real fitted objects for every registered name. Each module here is named for a library.

A module lists `EXAMPLES`, and imports its library only inside them, with `need` or
through `tests.foreign.optional`.
`test_contract.py` holds each one to the shared contract. Values are tested against R in
`tests/oracle/cases`, and against the library's own report in `tests/foreign/test_<library>.py`.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import pytest

from tests.oracle.data import trial

need = pytest.importorskip


def sample():
    """The frame that examples are fitted on: labels repeat, and `gappy` has missing values."""
    frame = trial(120)
    return frame.set_axis([f"r{i % 50}" for i in range(len(frame))][::-1])


@dataclass(frozen=True)
class Example:
    """`fit(frame)` makes an object of the class `name`, whose `.model` has the class `model`.

    `options` holds what a verb needs besides the object, as a function of the frame. `augment`
    gets `data=frame` unless it is listed there, and must return that frame's rows.
    `own_columns` are those named after the example's variables, and so not in the glossary.
    """

    name: str
    fit: Callable
    model: str | None = None
    data: Callable = sample
    options: dict[str, Callable] = field(default_factory=dict)
    own_columns: tuple[str, ...] = ()
