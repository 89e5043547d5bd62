"""Notice edits to the columns that a snapshot shares with its caller instead of copying."""

from collections.abc import Hashable
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

# The note is in `attrs`, so that it follows any rows taken from the snapshot.
BORROWED = "broompy.borrowed"
# A prime, so that no pattern in the rows makes edits cancel.
_SUMS_PER_COLUMN = 4093


class Loan(NamedTuple):
    """Some columns that pandas stores as one block, and their checksums when they were lent."""

    names: pd.Index
    block: Any
    sums: NDArray[Any]

    def is_changed(self, name: Hashable) -> bool:
        places = self.names.get_indexer_for([name]) if name in self.names else []
        values = self.block.values
        return any((checksums(values[i : i + 1]) != self.sums[i]).any() for i in places)


class Loans:
    """All that one snapshot has borrowed. `changed` names columns already known to differ."""

    def __init__(self, loans: list[Loan], changed: tuple[Hashable, ...] = ()) -> None:
        self._loans, self._changed = loans, changed

    def check(self, name: Hashable) -> None:
        if name in self._changed or any(loan.is_changed(name) for loan in self._loans):
            raise ValueError(
                f"`{name}` was changed in place after the model was fitted, and the fit has no "
                "copy of it. Fit again on the data as it is."
            )

    def __deepcopy__(self, memo: object) -> Self:
        """pandas copies `attrs` at every step."""
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickled frame owns its columns, so only the edits made so far matter."""
        changed = [
            name
            for names, block, sums in self._loans
            for name in names[(checksums(block.values) != sums).any(axis=1)]
        ]
        return Loans, ([], (*self._changed, *changed))


def checksums(columns: NDArray[Any]) -> NDArray[Any]:
    """Fold the bits of each row of `columns` into a few thousand sums, in one read of memory."""
    bits = columns.view(f"u{columns.itemsize}")
    folds = max(bits.shape[1] - 1, 0) // _SUMS_PER_COLUMN
    folded, rest = np.split(bits, [folds * _SUMS_PER_COLUMN], axis=1)
    sums = folded.reshape(len(bits), folds, _SUMS_PER_COLUMN if folds else 0).sum(1, bits.dtype)
    return np.hstack([sums, rest])


def check_unchanged(frame: pd.DataFrame, name: Hashable) -> None:
    """Refuse a column of a snapshot that its owner has since edited."""
    if loans := frame.attrs.get(BORROWED):
        loans.check(name)
