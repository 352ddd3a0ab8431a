"""A site's table: read from a file or taken from memory, and its memberships written back."""

from s2cfcm_site.tables.in_memory import table_from_data
from s2cfcm_site.tables.large import open_table
from s2cfcm_site.tables.memberships import write_memberships
from s2cfcm_site.tables.reading import read_table
from s2cfcm_site.tables.table import Coded, Table

__all__ = ["Coded", "Table", "open_table", "read_table", "table_from_data", "write_memberships"]
