"""Tables for reports."""

from broompy.tables.kable import kable
from broompy.tables.model_table import model_table
from broompy.tables.table import Table

__all__ = ["Table", "kable", "model_table"]
