"""docs/reference/protocol.md against the messages and their limits."""

import re
from typing import get_args

from docs.pages import ROOT
from s2cfcm_common import queries
from s2cfcm_common.privacy import masks
from s2cfcm_common.protocol import codec, guard, messages
from s2cfcm_common.protocol.columns import ColumnsSetUp
from s2cfcm_coordinator.calls import MAX_CALLS

PAGE = (ROOT / "docs/reference/protocol.md").read_text(encoding="utf-8")


def test_each_request_is_listed_with_its_reply():
    pairs = set(re.findall(r"`([A-Z][a-z]\w+)` [|→] `(\w+)`", PAGE))
    assert pairs == {(request.__name__, reply.__name__) for request, reply in messages.ANSWERS.items()}


def test_the_set_up_requests_are_listed():
    listed = re.search(r"change a site's state: (.*?)\.", PAGE, re.DOTALL)[1]
    expected = {"Describe", "Ask"} | {kind.__name__ for kind in get_args(queries.SetUp | ColumnsSetUp)}
    assert set(re.findall(r"`(\w+)`", listed)) == expected


def test_each_query_is_listed():
    table = re.search(r"\| Query \|.*?\n\n", PAGE, re.DOTALL)[0]
    assert set(re.findall(r"^\| `(\w+)`", table, re.MULTILINE)) == {kind.__name__ for kind in get_args(queries.Query)}


def test_the_numbers_are_the_codes():
    assert f"Version {messages.PROTOCOL}." in PAGE
    assert f"frames of {codec.CHUNK_BYTES >> 20} MiB" in PAGE
    assert f"| {codec.MAX_ITEMS:,} |" in PAGE
    assert f"| {guard.MAX_QUESTIONS:,} |" in PAGE
    assert f"| {guard.MAX_CELLS:,} |" in PAGE
    assert f"the nearest {masks.MAX_NEIGHBOURS}." in PAGE
    assert f"idle one | {MAX_CALLS} |" in PAGE
