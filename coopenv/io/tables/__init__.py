"""Tables: from a file or a DataFrame to agents, numbers, categories and times."""

from coopenv.io.tables.records import Records, Rules, read_records
from coopenv.io.tables.table import Table, read_table
from coopenv.io.tables.times import looks_like_times

__all__ = ["Records", "Rules", "Table", "looks_like_times", "read_records", "read_table"]
