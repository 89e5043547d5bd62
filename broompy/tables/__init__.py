"""Tables for reports. Numbers are rounded only here."""

from broompy.tables.comparison import model_table
from broompy.tables.report import Table, kable

__all__ = ["Table", "kable", "model_table"]
