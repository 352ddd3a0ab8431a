"""A site's table: read from a file or taken from memory, and its memberships written back.

A file is read in four steps, which `reading` joins:

1. Its format's module splits it into `Cells`: `delimited`, `workbook`, `binary` or `stat_packages`.
2. `roles` and `inference` decide what each column is for.
3. `columns` and `categories` parse each column as its role says.
4. `review` checks the whole columns, and stops where a reading is not safe.
"""

from s2cfcm_site.tables.in_memory import table_from_data
from s2cfcm_site.tables.large import open_table
from s2cfcm_site.tables.memberships import write_memberships
from s2cfcm_site.tables.reading import read_table
from s2cfcm_site.tables.table import Coded, Table

__all__ = ["Coded", "Table", "open_table", "read_table", "table_from_data", "write_memberships"]
