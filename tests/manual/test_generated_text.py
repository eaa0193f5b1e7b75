"""No page shows the marks of a script that filled it in badly."""

import re
from collections import Counter

import pytest
from markdown_it import MarkdownIt
from pages import PAGES

# A shorter paragraph, such as "For example:", may come twice.
SHORTEST_REPEAT = 60


def parse(text):
    return MarkdownIt().enable("table").parse(text)


def placeholders(text):
    """Names in braces, outside code."""
    inlines = (child for token in parse(text) for child in token.children or [])
    prose = "\n".join(token.content for token in inlines if token.type == "text")
    return re.findall(r"\{\s*[\w.-]*\s*\}", prose)


def bad_bench_markers(text):
    """The markers that are not around a block with something in it."""
    whole_block = r"<!-- bench:[\w-]+ -->\s*(?!\s)(?:(?!<!--).)+<!-- /bench -->"
    return re.findall(r"<!-- /?bench\b.*", re.sub(whole_block, "", text, flags=re.DOTALL))


def repeats(text):
    """The tables and paragraphs that come more than once."""
    lines = text.splitlines()
    blocks = Counter(
        (token.type, "\n".join(lines[slice(*token.map)]).strip())
        for token in parse(text)
        if token.type in ("table_open", "paragraph_open")
    )
    return [
        block
        for (kind, block), count in blocks.items()
        if count > 1 and (kind == "table_open" or len(block) >= SHORTEST_REPEAT)
    ]


@pytest.mark.parametrize("page", PAGES, ids=str)
@pytest.mark.parametrize("find", [placeholders, bad_bench_markers, repeats])
def test_no_page_has(find, page):
    assert find(page.path.read_text()) == []


@pytest.mark.parametrize(
    ("find", "text"),
    [
        (placeholders, "Before.\n\n{contention}\n"),
        (placeholders, "| a |\n|---|\n| {rate} a second |\n"),
        (bad_bench_markers, "<!-- bench:a -->\n\n<!-- /bench -->\n"),
        (bad_bench_markers, "<!-- bench:a -->\na\n<!-- bench:b -->\nb\n<!-- /bench -->\n"),
        (bad_bench_markers, "a\n<!-- /bench -->\n"),
        (repeats, "| a |\n|---|\n| 1 |\n\n" * 2),
        (repeats, f"{'word ' * 20}\n\n" * 2),
    ],
)
def test_each_fault_is_found(find, text):
    assert find(text)
