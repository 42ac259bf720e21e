"""From `configs/<board>.yaml` to rows that are known to work."""

from fp4sub.tables.load import load_table, parse_settings
from fp4sub.tables.rows import Row, Span, Table

__all__ = ["Row", "Span", "Table", "load_table", "parse_settings"]
