"""Finds the relative links of a Markdown page whose file or anchor does not exist."""

import re
from functools import cache
from itertools import pairwise
from urllib.parse import urlsplit

from markdown_it import MarkdownIt


def list_broken_links(page):
    tokens = [*(block.children or []) for block in parse_page(page)]
    links = [token.attrs.get("href") or token.attrs["src"] for token in tokens if token.type in ("link_open", "image")]
    return [link for link in links if is_broken_link(link, page)]


def is_broken_link(link, page):
    url = urlsplit(link)
    if url.scheme:
        return False
    target = page.parent / url.path if url.path else page
    if not target.exists():
        return True
    return bool(url.fragment) and url.fragment not in list_anchors(target.resolve())


def list_anchors(page):
    """Return GitHub's anchor for each heading: its text in lower case, without punctuation, and with `-` for spaces."""
    headings = [inline.content for token, inline in pairwise(parse_page(page)) if token.type == "heading_open"]
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@cache
def parse_page(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))
