"""Text that a spreadsheet would run stays text."""

import polars as pl
import pytest

from s2cfcm_site.tables.memberships import inert


@pytest.mark.parametrize("text", [" =1+1", "  @A1", "\t1", "\r1", "\uff1d1+1", "\uff0bA1", " -1-1"])
def test_a_formula_is_escaped_behind_blanks_and_in_wide_letters(text):
    assert inert(pl.Series([text])).to_list() == [f"'{text}"]
