"""Tables: from a file or a DataFrame to agents, numbers, categories and times."""

from coopenv.io.tables.load import read_table
from coopenv.io.tables.records import Records, Rules, read_records
from coopenv.io.tables.table import Table

__all__ = ["Records", "Rules", "Table", "read_records", "read_table"]
