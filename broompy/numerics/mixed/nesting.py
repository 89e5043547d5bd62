"""Random terms as arrays, and which of them lie within which."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from broompy.frames.typing import Floats, Integers

# A term is folded if it has many effects in all, and few in each level that holds them.
_WORTH_FOLDING, _WIDEST_FOLD = 150, 24


@dataclass(frozen=True)
class RandomColumns:
    """A random term: its `columns`, and for each row one of `size` levels."""

    codes: Integers
    size: int
    columns: Floats

    @property
    def width(self) -> int:
        return len(self.columns)

    def on_rows(self, effects: Floats) -> Floats:
        """Return the term's share of the linear predictor, as (problems, rows)."""
        return np.einsum("kn,kcn->cn", self.columns, effects.take(self.codes, axis=-1))

    def holders_in(self, outer: "RandomColumns") -> Integers | None:
        """Return the level of `outer` that holds each level, or None if they aren't nested."""
        holders = np.zeros(self.size, np.intp)
        holders[self.codes] = outer.codes
        return holders if np.array_equal(holders[self.codes], outer.codes) else None


@dataclass(frozen=True)
class NestedTerms:
    """Terms that are each nested in the next, with each one's levels in the next."""

    terms: tuple[int, ...] = ()
    parents: tuple[Integers, ...] = ()
    effects: int = 0


def longest_chain(terms: Sequence[RandomColumns]) -> NestedTerms:
    """Find the chain with the most effects."""
    found: list[NestedTerms] = []
    for index in sorted(range(len(terms)), key=lambda i: terms[i].size):
        term = terms[index]
        above, holders = NestedTerms(), np.zeros(term.size, np.intp)
        for chain in sorted(found, key=lambda chain: -chain.effects):
            if (within := term.holders_in(terms[chain.terms[0]])) is not None:
                above, holders = chain, within.astype(np.intp)
                break
        effects = above.effects + term.size * term.width
        found.append(NestedTerms((index, *above.terms), (holders, *above.parents), effects))
    return max(found, key=lambda chain: chain.effects)


class Fold:
    """A term held as one wider term of a factor that it is nested in.

    `subject:time` is crossed with `subject:task`, but both lie within `subject`. With a slot for
    each time, it becomes a term of `subject`, and joins their chain.
    """

    def __init__(self, term: RandomColumns, outer: RandomColumns, holders: Integers) -> None:
        counts, order = np.bincount(holders), np.argsort(holders, kind="stable")
        self._holders, self._slots = holders, np.empty(term.size, np.intp)
        self._slots[order] = np.arange(term.size) - np.repeat(counts.cumsum() - counts, counts)
        self._shape = int(counts.max()), term.width
        is_own = self._slots[term.codes] == np.arange(self._shape[0])[:, None]
        columns = (is_own[:, None] * term.columns).reshape(-1, len(term.codes))
        self.folded = RandomColumns(outer.codes, outer.size, columns)

    def repeat(self, matrix: Floats) -> Floats:
        """Apply one level's matrix to every slot."""
        return np.kron(np.eye(self._shape[0]), matrix)

    def fold(self, effects: Floats) -> Floats:
        slots = np.zeros((*self._shape, effects.shape[1], self.folded.size))
        slots[self._slots, :, :, self._holders] = effects.transpose(2, 0, 1)
        return slots.reshape(-1, *slots.shape[2:])

    def unfold(self, effects: Floats) -> Floats:
        slots = effects.reshape(*self._shape, *effects.shape[1:])
        return slots[self._slots, :, :, self._holders].transpose(1, 2, 0)

    def own_blocks(self, blocks: Floats) -> Floats:
        """Return each level's block of its holder's matrix."""
        slots = blocks.reshape(*self._shape, *self._shape, -1)
        return slots[self._slots, :, self._slots, :, self._holders].transpose(1, 2, 0)

    def sum_of_blocks(self, matrix: Floats) -> Floats:
        return np.einsum("aiaj->ij", matrix.reshape(*self._shape, *self._shape))


def find_folds(terms: Sequence[RandomColumns], chain: NestedTerms) -> dict[int, Fold]:
    """Fold what can be, of the terms outside the chain, into the finest factor that holds it."""
    folds = {}
    for index, term in enumerate(terms):
        if index in chain.terms or term.size * term.width < _WORTH_FOLDING:
            continue
        for outer in (terms[i] for i in chain.terms):
            if (holders := term.holders_in(outer)) is not None:
                if np.bincount(holders).max() * term.width <= _WIDEST_FOLD:
                    folds[index] = Fold(term, outer, holders)
                break
    return folds
