"""What patsy or formulaic learned from the formula of a statsmodels model."""

import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import pandas as pd

from broompy.foreign.variables import factor_levels

# The code of each variable in a term, and the names of the term's columns.
EngineTerm = tuple[tuple[str, ...], tuple[str, ...]]


@dataclass(frozen=True)
class Engine(ABC):
    """A variable is known by its code, such as `np.log(x)`."""

    model: Any

    @property
    def spec(self) -> Any:
        """It describes the right side. patsy's can be pickled only as part of its model."""
        return _spec_of(self.model)

    @abstractmethod
    def terms(self) -> tuple[EngineTerm, ...]: ...

    @abstractmethod
    def levels(self) -> dict[str, tuple[Any, ...]]:
        """Return the levels of each factor."""

    @abstractmethod
    def matrix(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Code some rows, leaving out those that have a missing value."""

    @abstractmethod
    def evaluate(self, code: str, frame: pd.DataFrame) -> Any:
        """Return a numeric variable on complete rows."""


class Patsy(Engine):
    def terms(self) -> tuple[EngineTerm, ...]:
        names = self.spec.column_names
        return tuple(
            (tuple(factor.name() for factor in term.factors), tuple(names[columns]))
            for term, columns in self.spec.term_slices.items()
        )

    def levels(self) -> dict[str, tuple[Any, ...]]:
        factors = self.spec.factor_infos.items()
        return {f.name(): info.categories for f, info in factors if info.type == "categorical"}

    def matrix(self, frame: pd.DataFrame) -> pd.DataFrame:
        patsy = sys.modules["patsy"]
        try:
            return patsy.build_design_matrices([self.spec], frame, return_type="dataframe")[0]
        except patsy.PatsyError as error:
            raise ValueError(f"patsy can't apply the formula to `newdata`. {error}") from error

    def evaluate(self, code: str, frame: pd.DataFrame) -> Any:
        factor = next(factor for factor in self.spec.factor_infos if factor.name() == code)
        return factor.eval(self.spec.factor_infos[factor].state, frame)


class Formulaic(Engine):
    def terms(self) -> tuple[EngineTerm, ...]:
        return tuple(
            (
                tuple(f.expr for f in part.term.factors if f.eval_method.value != "literal"),
                tuple(part.columns),
            )
            for part in self.spec.structure
        )

    def levels(self) -> dict[str, tuple[Any, ...]]:
        return factor_levels(self.spec)

    def matrix(self, frame: pd.DataFrame) -> pd.DataFrame:
        return self._apply(self.spec, frame)

    def evaluate(self, code: str, frame: pd.DataFrame) -> Any:
        term, factor = next((t, f) for t in self.spec.terms for f in t.factors if f.expr == code)
        return self._apply(self.spec.update(formula=[type(term)([factor])], structure=None), frame)

    @staticmethod
    def _apply(spec: Any, frame: pd.DataFrame) -> pd.DataFrame:
        try:
            return spec.get_model_matrix(frame, na_action="drop")
        except sys.modules["formulaic"].errors.FormulaicError as error:
            raise ValueError(f"formulaic can't apply the formula again. {error}") from error


def _spec_of(model: Any) -> Any:
    """statsmodels 0.15 renamed `design_info`. A GAM's formula is of its linear terms alone."""
    owner, suffix = (model, "_linear") if hasattr(model, "formula_linear") else (model.data, "")
    specs = (getattr(owner, name + suffix, None) for name in ("model_spec", "design_info"))
    return next((spec for spec in specs if spec is not None), None)


def engine_of(model: Any) -> Engine | None:
    """Return None for a model made from arrays."""
    if (spec := _spec_of(model)) is None:
        return None
    return Patsy(model) if hasattr(spec, "factor_infos") else Formulaic(model)
