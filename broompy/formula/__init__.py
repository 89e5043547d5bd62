"""From a formula's text and some rows to the columns of a design matrix.

syntax -> terms -> model_frame (what to evaluate, and its values) -> design (columns)
"""

from broompy.formula.contrast_matrices import Contrast
from broompy.formula.model_frame import formula_and_data
from broompy.formula.variables import variables_of

__all__ = ["Contrast", "formula_and_data", "variables_of"]
