"""What `emmeans` and `emtrends` return: estimates on a grid, and contrasts among them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from broompy.arguments import check_choice, check_level, listing, strict
from broompy.conditions import quietly
from broompy.display import Display
from broompy.frames.columns import kind_of
from broompy.frames.groups import check_key_names
from broompy.frames.levels import level_label
from broompy.frames.tables import table
from broompy.frames.typing import Floats, Integers
from broompy.inference.combinations import MOST_NUMBERS, Combinations, for_each_fit
from broompy.inference.contrasts import ContrastName, cell_names, make_contrasts
from broompy.models.sample import members_of
from broompy.models.scales import Scale
from broompy.numerics.links import LINKS
from broompy.numerics.simultaneous import Simultaneous, simultaneous_cutoff, simultaneous_p
from broompy.results import Looped, Result

_RATIOS = {"log": "ratio", "logit": "odds.ratio"}


@dataclass(frozen=True, eq=False, repr=False)
class MarginalMeans(Result):
    """Means, trends or contrasts from `emmeans` or `emtrends`."""

    _title: str
    # A row for each estimate. The columns in `_by` split them into families, which are numbered.
    _cells: pd.DataFrame
    _by: tuple[str, ...]
    _family: Integers
    _estimates: Combinations
    # What gives each estimate its degrees of freedom, from its gradient.
    _df: Callable[[Floats], Floats]
    _notes: tuple[str, ...]
    _heading: str = "estimate"
    # The scale that the table turns back from.
    _scale: Scale | None = None
    _adjust: Simultaneous = "none"
    # For contrasts, the variables that they are among.
    _term: str | None = None

    @strict
    @quietly
    def tidy(self, *, conf_int: bool = False, conf_level: float = 0.95) -> pd.DataFrame:
        """Return a row per mean or contrast. One that can't be estimated is NaN.

        On the response's scale, tests and limits are made on the model's scale and turned back.
        """
        level, found = check_level(conf_level), self._estimates
        values, errors = found.estimates, found.errors
        df = np.where(np.isnan(values), np.nan, self._df(found.gradient))
        statistics, (p_values, cutoffs) = values / errors, np.full((2, len(values)), np.nan)
        adjust = self._adjust if self._is_adjusted else "none"
        for family in [np.arange(len(values))] if adjust == "none" else self._families():
            if len(own := family[np.isfinite(statistics[family])]):
                method = adjust if len(own) > 1 else "none"
                covariance = lambda own=own: found.take(own).covariance  # noqa: E731
                p_values[own] = simultaneous_p(method, statistics[own], df[own], covariance)
                if conf_int:
                    cutoffs[own] = simultaneous_cutoff(method, level, df[own], covariance)
        margins = np.where(errors == 0, 0, cutoffs * errors)
        limits, null = (values - margins, values + margins), 0.0
        if self._scale:
            limits, null = (
                self._scale.undo_interval(values, *limits),
                self._scale.undo(np.zeros(1))[0][0],
            )
            values, slopes = self._scale.undo(values)
            errors = errors * np.abs(slopes)
        columns: dict[str, Any] = {
            self._heading: values.copy(),
            "std.error": errors.copy(),
            "df": df,
        }
        if conf_int:
            columns["conf.low"], columns["conf.high"] = limits
        if abs(null) > 1e-12:
            columns["null"] = np.full(len(values), null)
        columns |= {
            "statistic": statistics,
            "adj.p.value" if self._is_adjusted else "p.value": p_values,
        }
        return table(found.level_column | self._labels(columns) | columns)

    @strict
    def pairs(self, *, adjust: Simultaneous = "tukey", reverse: bool = False) -> "MarginalMeans":
        """Compare every two means within each `by` group: the earlier less the later one."""
        return self.contrast("revpairwise" if reverse else "pairwise", adjust=adjust)

    @strict
    def contrast(
        self,
        method: ContrastName | Mapping[str, Sequence[float]] = "eff",
        *,
        adjust: Simultaneous | None = None,
        ref: str | float | None = None,
    ) -> "MarginalMeans":
        """Return a family of contrasts within each `by` group.

        Parameters
        ----------
        method
            "pairwise", "revpairwise", "trt.vs.ctrl" (against the level `ref`, by default the
            first), "trt.vs.ctrlk" (against the last), "consec", "poly", "eff" (against the
            average), or a dict of weights by name.
        adjust
            "tukey", "holm", "bonferroni", "sidak", "fdr", "dunnettx", "scheffe", "mvt", "none" or
            another method of R's `p.adjust`. The default is emmeans' for the method.
        """
        if not isinstance(method, Mapping):
            check_choice("method", method, ContrastName.__args__)  # type: ignore[attr-defined]
        families, among = self._families(), self._cells.drop(columns=list(self._by))
        sizes = np.bincount(self._family)
        if sizes.max() < 2 and not isinstance(method, Mapping):
            raise ValueError(
                "Contrasts need two means or more. Name a factor, or give values in `at=`."
            )
        pairs = sizes @ (sizes - 1) // 2 * (method in ("pairwise", "revpairwise"))
        if pairs * self._estimates.gradient.shape[1] > MOST_NUMBERS:
            raise ValueError(
                f"The pairs of {sizes.max():,} means are too many: pairs times coefficients may be "
                f'{MOST_NUMBERS:,} at most. Use "trt.vs.ctrl", or choose levels with `at=`.'
            )
        check_key_names(self._cells[list(self._by)], ["contrast"])
        ratio = (
            _RATIOS.get(self._scale.link.name) if self._scale and not self._scale.shift else None
        )
        names, sign = cell_names(among), "/" if ratio else "-"
        members = [tuple(names[row] for row in family) for family in families]
        made = {own: make_contrasts(method, own, ref, sign) for own in dict.fromkeys(members)}
        contrasts = [made[own] for own in members]
        _, weights, usual, is_pairwise = contrasts[sizes.argmax()]
        if np.abs(weights.sum(axis=1)).max() > 1e-10:
            ratio = None
        adjust = adjust or usual
        # Tukey's distribution is for all pairs, and Šidák's is safe for any family.
        adjust = "sidak" if adjust == "tukey" and not is_pairwise else adjust
        counts = [len(own.names) for own in contrasts]
        cells = self._cells[list(self._by)].take(np.repeat([rows[0] for rows in families], counts))
        cells = cells.reset_index(drop=True).assign(
            contrast=[name for own in contrasts for name in own.names]
        )
        lines = [
            self._estimates.take(family).combined(own.weights)
            for family, own in zip(families, contrasts, strict=True)
        ]
        scale = self._scale and self._scale._replace(link=LINKS["log"])
        notes = self._notes
        if self._scale and not ratio:
            notes = (*notes[:-1], f"Contrasts are on the {self._scale.name} scale.")
        return MarginalMeans(
            self._title,
            cells,
            self._by,
            np.repeat(np.arange(len(counts)), counts),
            Combinations.of(self._estimates.model, np.vstack(lines)),
            self._df,
            notes,
            ratio or "estimate",
            scale if ratio else None,
            adjust,
            "*".join(among.columns),
        )

    def _families(self) -> list[Integers]:
        return members_of(self._family, self._family.max() + 1)

    @property
    def _is_adjusted(self) -> bool:
        return self._adjust != "none" and bool(np.bincount(self._family).max() > 1)

    def _labels(self, outputs: Mapping[str, Any]) -> dict[str, Any]:
        check_key_names(self._cells, outputs)
        labels = {
            name: list(map(level_label, v.tolist())) if kind_of(v) == "factor" else v.array.copy()
            for name, v in self._cells.items()
        }
        if self._term is None:
            return labels
        check_key_names(self._cells, {"term", "null.value"})
        size, names = len(self._cells), labels.pop("contrast")
        return labels | {
            "term": [self._term] * size,
            "contrast": names,
            "null.value": np.zeros(size),
        }

    def _display(self) -> Display:
        tidied, notes = self.tidy(conf_int=True), list(self._notes)
        hidden = ["term", "null.value"] if self._term else ["statistic", "p.value"]
        if self._is_adjusted:
            within = f" within each {listing(self._by)}" if self._by else ""
            notes.append(f"P-values and limits are adjusted by the {self._adjust} method{within}.")
        if tidied[self._heading].hasnans:
            notes.append("An empty row can't be estimated, as some of its cells have no data.")
        shown = tidied.drop(columns=[*hidden, "null"], errors="ignore")
        title = (
            f"Contrasts of {self._title[0].lower()}{self._title[1:]}" if self._term else self._title
        )
        return Display(title, shown, [*notes, "95% confidence limits."])


class GroupedMeans(Looped[MarginalMeans]):
    """What `emmeans` and `emtrends` return for a collection of fits."""

    def pairs(self, **options: Any) -> "GroupedMeans":
        """Return `pairs` for each group."""
        return for_each_fit(GroupedMeans, self, MarginalMeans.pairs, **options)

    def contrast(
        self, method: ContrastName | Mapping[str, Sequence[float]] = "eff", **options: Any
    ) -> "GroupedMeans":
        """Return `contrast` for each group."""
        return for_each_fit(GroupedMeans, self, MarginalMeans.contrast, method, **options)

    def _display(self) -> Display:
        """Only the notes that hold for every group are shown."""
        first, *others = (r._notes for r in self._outcomes if isinstance(r, MarginalMeans))
        notes = [note for note in first if all(note in own for own in others)]
        return Display(super()._display().title, self.tidy(), notes)
