"""Links lead somewhere: between the manual's pages, and to them from the code."""

import re
from collections import Counter
from functools import cache
from itertools import pairwise
from urllib.parse import unquote, urlsplit

from bs4 import BeautifulSoup

from tests.docs.pages import MARKDOWN, PAGES, ROOT, for_each, tokens_in

# File names that docstrings give as examples of a user's documents.
NOT_PAGES = {"docs/rfc-0043.md"}


def links_in(page):
    html = BeautifulSoup(MARKDOWN.render(page.read_text(encoding="utf-8")), "lxml")
    links = (tag.get("href") or tag.get("src") for tag in html.select("a[href], img"))
    return [unquote(link) for link in links if not urlsplit(link).scheme]


@cache
def anchors_in(page):
    """As GitHub makes them from headings: a second "Limits" gives `limits-1`."""
    titles = (t.content for before, t in pairwise(tokens_in(page)) if before.type == "heading_open")
    counts = Counter(re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles)
    return {f"{slug}-{n}" if n else slug for slug, count in counts.items() for n in range(count)}


def resolves(link, start):
    path, _, anchor = link.partition("#")
    target = start.parent / path if path else start
    return target.exists() and (not anchor or anchor in anchors_in(target))


@for_each(PAGES)
def test_links_and_anchors_resolve(page):
    assert [link for link in links_in(page) if not resolves(link, page)] == []


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    listed = {(index.parent / link.partition("#")[0]).resolve() for link in links_in(index)}
    assert {page.resolve() for page in PAGES if page != index} - listed == set()


def test_the_pages_that_the_code_names_exist():
    folders = ("src", "examples", "benchmarks", "recipes", "tests/release")
    files = [f for name in folders for f in (ROOT / name).rglob("*")]
    named = {
        (str(file.relative_to(ROOT)), link)
        for file in files
        if file.suffix in (".py", ".ipynb", ".md", ".html", ".js")
        for link in re.findall(r"\bdocs/[\w-]+\.md(?:#[\w-]+)?", file.read_text(encoding="utf-8"))
        if link not in NOT_PAGES
    }
    assert [each for each in named if not resolves(each[1], ROOT / "README.md")] == []
