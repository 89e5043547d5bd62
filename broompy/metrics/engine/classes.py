"""What the classes are, which probability column is whose, and which class is the event."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Literal

import numpy as np

from broompy.arguments import listing, plural, suggest
from broompy.conditions import DataWarning, warn
from broompy.frames.levels import Factor, Levels, level_label, match_levels, sort_key
from broompy.frames.typing import Integers

EventLevel = Literal["first", "second"]

PREFIX, FITTED = ".pred_", ".fitted"
# Stands for the second class of data that shows only one.
UNSEEN = "(other)"


@dataclass(frozen=True)
class ClassSet:
    """`labels` in order. `declared` and `ordered` say whether the truth is such a Categorical.

    `columns` gives the position of each class's probability column, if each has one.
    `named_event` is the class that a lone probability column is named for. For `.fitted`,
    `basis` says how that is known: `augment` "marked" the frame, or it is "presumed" to be the
    second class, as it is by "convention" with zeros and ones.
    """

    labels: Levels
    declared: bool = False
    ordered: bool = False
    columns: tuple[int, ...] = ()
    named_event: int | None = None
    basis: Literal["name", "marked", "presumed", "convention"] = "name"

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def numeric(self) -> bool:
        """Whether the labels are numbers, which have an order of their own."""
        return _are_numbers(self.labels)

    def encode(self, labels: Factor, argument: str) -> Integers:
        """Return each label's position among the classes, or -1 where it is missing."""
        if labels.levels == self.labels:
            return labels.codes
        found = match_levels(labels.levels, self.labels)
        if strangers := [labels.levels[i] for i in np.flatnonzero(found < 0) if i in labels.codes]:
            raise ValueError(
                f"`{argument}` has {listing(strangers)}, but the classes are "
                f"{listing(self.labels)}. Use the same labels in `truth` and `estimate`, or add "
                "the missing class to the categories of `truth`."
            )
        return np.append(found, -1).astype(np.min_scalar_type(-len(self))).take(labels.codes)

    def event(self, event: Any, event_level: str | None, *, matters: bool = True) -> int:
        """Return the position of the event, by the first rule that applies."""
        chosen = self._chosen_event(event, event_level)
        if chosen is not None:
            if self.named_event not in (None, chosen):
                self._object_to(self.labels[chosen], self.labels[1 - chosen])
            return chosen
        if self.named_event is not None:
            return self.named_event
        if set(self.labels) == {0, 1} and not self.declared:
            return self.labels.index(1)
        reason = f"the labels {listing(self.labels)} don't say"
        if self.declared and _is_zero_then_one(self.labels):
            reason = "R would take the first category, `{}`, where Python users expect `{}`"
            reason = reason.format(*self.labels)
        elif self.declared:
            return 0
        if not matters:
            return 0
        raise ValueError(
            f"This metric depends on which class is the event, and {reason}. Pass {self.events()}."
        )

    def events(self) -> str:
        """Spell the arguments that would name the event."""
        return " or ".join(f"`event={label!r}`" for label in self.labels if label != UNSEEN)

    def _object_to(self, chosen: Any, named: Any) -> None:
        if self.basis == "marked":
            raise ValueError(
                f"The model's `.fitted` is about `{named}`, but your event is `{chosen}`. Pass "
                f"`event={named!r}`, or score a column of another name that is about `{chosen}`, "
                "such as 1 less the fitted probability."
            )
        if self.basis == "name":
            warn(
                f"The probability column is named for `{named}`, but is read as the probability "
                f"of your chosen event, `{chosen}`.",
                DataWarning,
            )

    def _chosen_event(self, event: Any, event_level: str | None) -> int | None:
        if event is not None and event_level is not None:
            raise TypeError("Pass `event` or `event_level`, not both.")
        if event is not None:
            (position,) = _positions([event], self.labels)
            if position < 0:
                raise ValueError(
                    f"`event` is {event!r}, but the classes are {listing(self.labels)}."
                    + suggest(event, self.labels)
                )
            return position
        if event_level is None:
            return None
        if UNSEEN in self.labels:
            raise ValueError(
                f"Only the class `{self.labels[0]}` occurs, so `event_level` can't tell the "
                "event. Name it with `event=`, or make `truth` a Categorical of both classes."
            )
        return ["first", "second"].index(event_level)


def learn_classes(
    truth: Factor,
    estimate: Factor | None,
    score_names: Sequence[Hashable],
    event: Any = None,
    modelled: str | None = None,
) -> ClassSet:
    """Work out the classes from the levels of the two columns and the probabilities' names.

    `modelled` is the level of the truth that `.fitted` rises with. It is "" if `augment` marked
    only other columns, and None if there is no mark.
    """
    labels = truth.levels
    if estimate is not None and not truth.declared:
        labels = _united(labels, estimate)
    if len(score_names) > 1:
        labels, columns = _match_columns(labels, score_names, truth.declared)
        return ClassSet(labels, truth.declared, truth.ordered, columns)
    classes = ClassSet(_at_least_two(labels, score_names, event), truth.declared, truth.ordered)
    if not score_names:
        return classes
    if len(classes) > 2:
        raise ValueError(
            f"`truth` has {len(classes)} classes ({listing(classes.labels)}), so it needs a list "
            "of that many probability columns, not one column. Correct any stray labels, and "
            "drop unused categories with `.cat.remove_unused_categories()`."
        )
    if score_names[0] != FITTED:
        return replace(classes, named_event=_named_event(score_names[0], classes.labels))
    if modelled:
        (position,) = _positions([modelled], classes.labels)
        if position >= 0 or UNSEEN in classes.labels:
            return replace(classes, named_event=position % 2, basis="marked")
    # A model saw only the truth's order, which the classes may have lost to the estimate's.
    order = truth.levels if len(truth.levels) == 2 else classes.labels
    second = classes.labels.index(order[1])
    if modelled is None and _is_zero_then_one(order):
        return replace(classes, named_event=second, basis="convention")
    return replace(classes, named_event=second, basis="presumed")


def _is_zero_then_one(labels: Levels) -> bool:
    spelt = [str(label).lower().removesuffix(".0") for label in labels]
    return spelt in (["0", "1"], ["false", "true"])


def _united(labels: Levels, estimate: Factor) -> Levels:
    """Add the classes that are only ever predicted, unless they look like another coding."""
    found = match_levels(estimate.levels, labels)
    extra = [label for label, i in zip(estimate.levels, found, strict=True) if i < 0]
    if estimate.declared and len(estimate.levels) - len(extra) == len(labels):
        return tuple(e if i < 0 else labels[i] for e, i in zip(estimate.levels, found, strict=True))
    if not extra or not labels:
        return labels or estimate.levels
    united = [*labels, *extra]
    # Two classes against another two, or a numbering that starts elsewhere.
    is_recoded = len(labels) == len(found) > 1 and (
        len(labels) == 2
        or (
            _are_numbers((*labels, *estimate.levels))
            and len(set(np.subtract(labels, sorted(estimate.levels)))) == 1
        )
    )
    if (
        is_recoded
        or (len(extra) == len(found) and len(united) > 2)
        or len({isinstance(label, str) for label in united}) > 1
        or not set(map(_loosely, labels)).isdisjoint(map(_loosely, extra))
    ):
        true, predicted = (listing(own, form="`{!r}`") for own in (labels, estimate.levels))
        raise ValueError(
            f"`truth` has the labels {true} but `estimate` has {predicted}. Recode one to match "
            "the other. If these really are different classes, make `truth` a Categorical of all."
        )
    return tuple(sorted(united, key=sort_key))


def _at_least_two(labels: Levels, score_names: Sequence[Hashable], event: Any) -> Levels:
    """Supply the class that a small sample happens to lack."""
    if len(labels) > 1:
        return labels
    if labels and set(labels) <= {0, 1}:
        return (False, True) if isinstance(labels[0], bool) else (0, 1)
    named = [str(n).removeprefix(PREFIX) for n in score_names if str(n).startswith(PREFIX)]
    for label in named if event is None else [event]:
        if _positions([label], labels) == [-1]:
            labels = _united(labels, Factor(np.empty(0, dtype=np.int8), (label,)))
    return (*labels, UNSEEN)[:2] if labels else (0, 1)


def _named_event(name: Hashable, labels: Levels) -> int | None:
    # A column labelled 0 is just the first of a frame made from an array.
    if name is None or name == 0:
        return None
    # A bare name must match exactly: `p` is no more than a probability, even beside a class "P".
    find = _named_for if str(name).startswith(PREFIX) else _positions
    (position,) = find([str(name).removeprefix(PREFIX)], labels)
    return position if position >= 0 else None


def _named_for(stems: Sequence[str], labels: Levels) -> list[int]:
    """Find the class that each column is named for, even if its name has been tidied up."""
    found = _positions(stems, labels)
    loose = {_loosely(label): i for i, label in enumerate(labels)}
    if len(loose) < len(labels):
        return found
    return [
        loose.get(_loosely(stem), -1) if i < 0 else i for stem, i in zip(stems, found, strict=True)
    ]


def _loosely(label: Any) -> str:
    """Spell a label in lower case, with one space wherever words are joined."""
    return re.sub(r"(?<=[^\W\d])[ ._-]+(?=\w)", " ", str(label).casefold().strip())


def _match_columns(
    labels: Levels, names: Sequence[Hashable], declared: bool
) -> tuple[Levels, tuple[int, ...]]:
    """Return the classes and each one's column: by name if possible, or else by position."""
    in_order = tuple(range(len(names)))
    if not labels:
        return in_order, in_order
    spellings = _stems(names)
    for stems in spellings:
        found = _named_for(stems, labels)
        if sorted(i for i in found if i >= 0) != list(range(len(labels))):
            continue
        if len(stems) > len(labels) and not declared and all(isinstance(n, str) for n in names):
            absent = [stem for stem, i in zip(stems, found, strict=True) if i < 0]
            labels = _with_absent(labels, absent)
            found = _named_for(stems, labels)
        if len(stems) == len(labels):
            return labels, tuple(np.argsort(found).tolist())
    if len(names) != len(labels):
        raise ValueError(
            f"There are {plural(len(names), 'probability column')} but `truth` has "
            f"{len(labels)} classes ({listing(labels)}). Give one column per class. If a class "
            "is absent from this data, name the columns for the classes or use a Categorical."
        )
    for stems in spellings:
        is_numbering = stems == [str(i) for i in in_order]
        misplaced = any(i not in (-1, own) for own, i in enumerate(_named_for(stems, labels)))
        if (misplaced and not is_numbering) or len(set(stems)) < len(stems):
            raise ValueError(
                f"The probability columns {listing(names)} don't match the classes "
                f"{listing(labels)} one for one. Name each column for its class."
            )
    if list(labels) != sorted(labels, key=str if len(set(map(type, labels))) > 1 else None):
        raise ValueError(
            f"The order of the probability columns is unclear: R would take the classes as "
            f"{listing(labels)}, but scikit-learn sorts them in another order. Name each column "
            "for its class, as in `pd.DataFrame(probabilities, columns=model.classes_)`."
        )
    return labels, in_order


def _stems(names: Sequence[Hashable]) -> list[list[str]]:
    """The names as they are, and without each prefix that they share, such as `prob_`."""
    if None in names:
        return []
    whole = [str(name) for name in names]
    prefixes = [whole[0][: i + 1] for i, character in enumerate(whole[0]) if character in "_. "]
    cuts = [0, *(len(p) for p in prefixes if all(name.startswith(p) for name in whole))]
    return [[name[cut:] for name in whole] for cut in cuts]


def _with_absent(labels: Levels, absent: list[str]) -> Levels:
    """Add the classes that only the probability columns name, if they are labels of this kind."""
    if all(isinstance(label, str) for label in labels):
        return tuple(sorted({*labels, *absent}, key=sort_key))
    if _are_numbers(labels) and all(stem.removeprefix("-").isdecimal() for stem in absent):
        return tuple(sorted({*labels, *map(int, absent)}))
    return labels


def _positions(wanted: Sequence[Any], labels: Levels) -> list[int]:
    """Find labels given as themselves, or spelt as Python or R would spell them."""
    known: dict[Any, int] = {}
    for i, label in enumerate(labels):
        spellings = [label, str(label), level_label(label)]
        if isinstance(label, int):
            spellings += [f"{label:d}", f"{label:d}.0"]
        known.update(dict.fromkeys(spellings, i))
    return [known.get(label, known.get(str(label), -1)) for label in wanted]


def _are_numbers(labels: Levels) -> bool:
    return all(isinstance(label, Real) for label in labels)
