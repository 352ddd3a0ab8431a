"""A name cannot change the text around it."""

import pytest

from s2cfcm.report.markup import tag


@pytest.mark.parametrize("character", ["\x00", "\x1b", "\u202a", "\u202e", "\u2066", "\u2069", "\ud800", "\uffff"])
def test_controls_and_direction_overrides_are_replaced(character):
    assert tag("p", f"a{character}b", title=character) == '<p title="\ufffd">a\ufffdb</p>'
