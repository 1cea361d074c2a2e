"""The manual's pages, found and parsed."""

from pathlib import Path

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
MARKDOWN = MarkdownIt().enable("table")


def tokens_in(page):
    return MARKDOWN.parse(page.read_text(encoding="utf-8"))


def fences_in(page, *languages):
    return [t for t in tokens_in(page) if t.type == "fence" and t.info in languages]


def for_each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))
