"""What `emmeans` and `emtrends` return: estimates on a grid, and contrasts among them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy

from broompy.arguments import check_choice, check_level, listing, strict
from broompy.conditions import quietly
from broompy.display import Display
from broompy.frames.columns import kind_of
from broompy.frames.groups import check_key_names
from broompy.frames.levels import level_label
from broompy.frames.tables import table
from broompy.inference.combinations import Combinations, for_each_fit
from broompy.inference.contrasts import ContrastName, cell_names, make_contrasts
from broompy.models.scales import Scale
from broompy.numerics.links import LINKS
from broompy.numerics.simultaneous import Simultaneous, simultaneous_cutoff, simultaneous_p
from broompy.results import Looped, Result

# Contrasts times coefficients.
MOST_NUMBERS = 2**26
_RATIOS = {"log": "ratio", "logit": "odds.ratio"}


@dataclass(frozen=True, eq=False, repr=False)
class MarginalMeans(Result):
    """Means, trends or contrasts from `emmeans` or `emtrends`."""

    _title: str
    # A row for each estimate. The columns in `_by` vary slowest, and split them into families.
    _cells: pd.DataFrame
    _by: tuple[str, ...]
    _estimates: Combinations
    # What gives each estimate its degrees of freedom, from its gradient.
    _df: Any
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
        for family in self._families():
            if len(own := family[np.isfinite(statistics[family])]):
                method = self._adjust if len(own) > 1 else "none"
                part = replace(found, values=values[own], gradient=found.gradient[own])
                covariance = lambda part=part: part.covariance  # noqa: E731
                p_values[own] = simultaneous_p(method, statistics[own], df[own], covariance)
                if conf_int:
                    cutoffs[own] = simultaneous_cutoff(method, level, df[own], covariance)
        limits, null = (values - cutoffs * errors, values + cutoffs * errors), 0.0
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
        return table(self._labels(columns) | columns)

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
        families, found = self._families(), self._estimates
        among = self._cells.drop(columns=list(self._by)).iloc[families[0]]
        if method in ("pairwise", "revpairwise") and (
            len(among) * len(self._cells) // 2 * found.gradient.shape[1] > MOST_NUMBERS
        ):
            raise ValueError(
                f"The pairs of {len(among):,} means are too many: pairs times coefficients may be "
                f'{MOST_NUMBERS:,} at most. Use "trt.vs.ctrl", or choose levels with `at=`.'
            )
        ratio = (
            _RATIOS.get(self._scale.link.name) if self._scale and not self._scale.shift else None
        )
        names, weights, usual, is_pairwise = make_contrasts(
            method, cell_names(among), ref, "/" if ratio else "-"
        )
        if np.abs(weights.sum(axis=1)).max() > 1e-10:
            ratio = None
        adjust = adjust or usual
        # Tukey's distribution is for all pairs, and Šidák's is safe for any family.
        adjust = "sidak" if adjust == "tukey" and not is_pairwise else adjust
        cells = self._cells[list(self._by)].take(families[:, 0].repeat(len(names)))
        scale = self._scale and self._scale._replace(link=LINKS["log"])
        notes = self._notes
        if self._scale and not ratio:
            notes = (*notes[:-1], f"Contrasts are on the {self._scale.name} scale.")
        return MarginalMeans(
            self._title,
            cells.reset_index(drop=True).assign(contrast=names * len(families)),
            self._by,
            found.combined(scipy.sparse.block_diag([weights] * len(families), format="csr")),
            self._df,
            notes,
            ratio or "estimate",
            scale if ratio else None,
            adjust,
            "*".join(among.columns),
        )

    def _families(self) -> Any:
        """Return the positions of the estimates, with a row for each `by` group."""
        count = len(self._cells[list(self._by)].drop_duplicates()) if self._by else 1
        return np.arange(len(self._cells)).reshape(count, -1)

    @property
    def _is_adjusted(self) -> bool:
        return self._adjust != "none" and self._families().shape[1] > 1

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
        return for_each_fit(self, lambda means: means.pairs(**options), GroupedMeans)

    def contrast(
        self, method: ContrastName | Mapping[str, Sequence[float]] = "eff", **options: Any
    ) -> "GroupedMeans":
        """Return `contrast` for each group."""
        return for_each_fit(self, lambda means: means.contrast(method, **options), GroupedMeans)
