"""Which outcomes a response has over all rows, and which of them a model takes for a success."""

from collections import Counter
from typing import Any, Literal, NamedTuple

import numpy as np

from broompy.arguments import listing, plural
from broompy.conditions import collected_warnings
from broompy.formula.design import Design
from broompy.formula.model_frame import ModelFrame
from broompy.formula.syntax import Call, Name, walk
from broompy.formula.values import Labels, Numbers
from broompy.frames.align import at_rows
from broompy.frames.columns import unsorted_factor
from broompy.frames.levels import Levels, level_label, sort_key
from broompy.frames.sources import column
from broompy.frames.text_checks import check_spellings
from broompy.frames.typing import Floats

ResponseKind = Literal["logical", "number", "text", "factor", "other"]

# A factor may set its first level against the rest, unless all but two are as rare as typos.
STRAY_SHARE = 0.04
_MOST_SOURCES, _FIRST_ROWS = 50, 1000


class SeenOutcomes(NamedTuple):
    """What some rows show of the response. Those of partitions merge.

    `counts` has the rows at each level, if there are over two. A 0/1 response computed from one
    column has `sources`: that column's labels, each with whether it makes a success.
    """

    kind: ResponseKind
    counts: Counter[Any]
    sources: frozenset[tuple[str, bool]] | None

    @classmethod
    def of(cls, design: Design, frame: ModelFrame, y: Floats) -> "SeenOutcomes":
        value, counts = frame.values.get(design.recipe.response.label), Counter[Any]()
        kind: ResponseKind = "other"
        if isinstance(value, Labels):
            kind = "text" if value.is_text else "factor"
        elif isinstance(value, Numbers):
            kind = "logical" if value.logical else "number"
        if isinstance(value, Labels) and (levels := surplus_levels(design)):
            codes = frame.on_kept_rows(value.with_levels(levels).codes)
            counts.update(dict(zip(levels, np.bincount(codes).tolist(), strict=False)))
        return cls(kind, counts, _sources(design, frame, y))

    def merge(self, later: "SeenOutcomes") -> "SeenOutcomes":
        ours, theirs = self.sources, later.sources
        sources = None if ours is None or theirs is None else ours | theirs
        return SeenOutcomes(self.kind, self.counts + later.counts, sources)

    def successes(self, design: Design, only_logical: bool) -> dict[str, str]:
        """Map a two-valued response, and the one column that it reads, to a success's label."""
        response, labels = design.recipe.response, {}
        if response.label in design.levels:
            if len(levels := design.levels[response.label].levels) == 2:
                labels[response.column_name] = level_label(levels[1])
        elif self.kind == "logical" or (self.kind == "number" and not only_logical):
            labels[response.column_name] = "TRUE" if self.kind == "logical" else "1"
        if len(found := [label for label, is_success in self.sources or () if is_success]) == 1:
            labels[source_column(design)] = found[0]
        return labels

    def refuse_strays(self, design: Design) -> None:
        """A stray label that sorts first would become the failure, and every real one a success."""
        response, levels = design.recipe.response, surplus_levels(design)
        rare = dict(self.counts.most_common()[2:])
        with collected_warnings() as misspellings:
            check_spellings("", levels)
        are_few = sum(rare.values()) <= STRAY_SHARE * self.counts.total()
        if self.kind == "text" or misspellings or are_few:
            first, second = (level_label(level) for level in levels if level not in rare)
            strays = [f"{level_label(level)!r} in {plural(n, 'row')}" for level, n in rare.items()]
            raise response.error(
                f"A binomial response has two values, but besides {first!r} and {second!r}, "
                f"`{response.label}` has {listing(strays, form='{}')}. Correct those values or "
                "make them missing. If they are real outcomes, name the success, as in "
                f'`I({response.label} == "{second}")`, or use `multinom`.'
            )

    def check_source_spellings(self, design: Design) -> None:
        """`I(sex == "male")` takes "Male" for a failure. A call like `tolower` may know better."""
        calls = {n.function for n in walk(design.recipe.response.node) if isinstance(n, Call)}
        if self.sources and self.kind == "logical" and calls <= {"I"}:
            labels = sorted({label for label, _ in self.sources}, key=sort_key)
            check_spellings(source_column(design), labels)


def surplus_levels(design: Design) -> Levels:
    """Return the response's levels, if it has over two and the model is not for many classes."""
    table = design.levels.get(design.recipe.response.label)
    return table.levels if table and len(table.levels) > 2 and not design.recipe.classifies else ()


def source_column(design: Design) -> str:
    """Return the column that the response is computed from, or "" unless there is just one."""
    response = design.recipe.response
    read = design.recipe.columns_of([response.label])
    return read[0] if len(read) == 1 and not isinstance(response.node, Name) else ""


def _sources(design: Design, frame: ModelFrame, y: Floats) -> frozenset[tuple[str, bool]] | None:
    if design.recipe.classifies or not (name := source_column(design)):
        return None
    values, y = column(frame.scope.frame, name), frame.on_kept_rows(y)
    # The first rows rule out most measurements, which would be slow to code.
    for rows in (slice(_FIRST_ROWS), slice(None)):
        if not ((y[rows] == 0) | (y[rows] == 1)).all():
            return None
        labels = unsorted_factor(values.iloc[rows])
        if len(labels.levels) > _MOST_SOURCES:
            return None
    names = [*map(level_label, labels.levels), "(missing)"]
    cells = 2 * (at_rows(labels.codes, frame.kept).astype(np.intp) % len(names)) + (y == 1)
    return frozenset((names[c // 2], bool(c % 2)) for c in np.flatnonzero(np.bincount(cells)))
