"""The project's Markdown pages, parsed."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[2]


def tracked(*patterns):
    return subprocess.check_output(["git", "ls-files", *patterns], cwd=ROOT, text=True).splitlines()


@dataclass(frozen=True)
class Page:
    name: str

    def __str__(self):
        return self.name

    @property
    def path(self):
        return ROOT / self.name

    def _tokens(self):
        return MarkdownIt().enable("table").parse(self.path.read_text())

    def _inlines(self):
        return [child for token in self._tokens() for child in token.children or []]

    def languages(self):
        return {token.info for token in self._tokens() if token.type == "fence"}

    def blocks(self, language):
        return [it.content for it in self._tokens() if it.type == "fence" and it.info == language]

    def blocks_under(self, heading):
        """The blocks between this heading and the next."""
        tokens, found, title = self._tokens(), [], None
        for n, token in enumerate(tokens):
            if token.type == "heading_open":
                title = tokens[n + 1].content
            elif token.type == "fence" and title == heading:
                found.append(token.content)
        return found

    def inline_code(self):
        return [token.content for token in self._inlines() if token.type == "code_inline"]

    def links(self):
        targets = (token.attrGet("href") or token.attrGet("src") for token in self._inlines())
        return [target for target in targets if target]

    def anchors(self):
        """As GitHub makes them from the headings."""
        tokens = self._tokens()
        titles = (tokens[n + 1].content for n, it in enumerate(tokens) if it.type == "heading_open")
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


PAGES = [Page(name) for name in tracked("*.md")]
