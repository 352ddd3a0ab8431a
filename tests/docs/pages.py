"""The manual's pages, and the blocks, code spans and links in them."""

import re
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]


@dataclass(frozen=True)
class Block:
    language: str
    text: str
    line: int
    mark: str  # the HTML comment just before the fence

    @property
    def runs(self):
        return not self.mark.startswith("not run: ")

    @property
    def file(self):
        """The name under which a reader would save it, if it has one."""
        named = re.match(r"file: (\S+)$", self.mark) or re.match(r"# (\S+\.yaml)\n", self.text)
        return named and named[1]


def name_of(page):
    return str(page.relative_to(ROOT))


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def blocks(page):
    mark = ""
    for token in tokens(page):
        if token.type == "fence":
            yield Block(token.info, token.content, token.map[0] + 1, mark)
        comment = re.fullmatch(r"<!-- (.*) -->", token.content.strip()) if token.type == "html_block" else None
        mark = comment[1] if comment else ""


def inline(page, *kinds):
    return [child for token in tokens(page) for child in token.children or () if child.type in kinds]


def anchors(page):
    found = tokens(page)
    titles = [found[place + 1].content for place, token in enumerate(found) if token.type == "heading_open"]
    return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
