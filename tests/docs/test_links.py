import pytest

from docs.pages import PAGES, ROOT, anchors, inline, name_of


def links(page):
    """Each link within the project, as a path and an anchor."""
    for token in inline(page, "link_open", "image"):
        target, _, anchor = (token.attrGet("href") or token.attrGet("src")).partition("#")
        if not target.startswith("http"):
            yield (page.parent / target).resolve() if target else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    broken = [
        f"{path.name}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert not broken


def test_the_readme_leads_to_every_page():
    readme = ROOT / "README.md"
    assert set(PAGES) - {readme} <= {path for path, _ in links(readme)}
