"""From a formula's text and some rows to the columns of a design matrix.

syntax -> terms -> recipe (what to evaluate) -> model_frame (values) -> design (columns)
"""

from broompy.formula.contrast_matrices import Contrast
from broompy.formula.model_frame import variables_of
from broompy.formula.recipe import formula_and_data

__all__ = ["Contrast", "formula_and_data", "variables_of"]
