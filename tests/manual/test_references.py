"""Whatever the manual, or the code that cites it, points at is there."""

import re
from urllib.parse import urlsplit

import pytest
from pages import PAGES, ROOT, Page, tracked


def resolves(folder, link):
    target = (folder / link.path).resolve()
    return target.exists() and (not link.fragment or link.fragment in Page(target).anchors())


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_every_link_within_the_project_resolves(page):
    links = [urlsplit(page.path.name + it if it.startswith("#") else it) for it in page.links()]
    broken = [it for it in links if not it.scheme and not resolves(page.path.parent, it)]
    assert broken == []


def test_every_page_that_a_source_file_names_exists():
    endings = "rs py java go ts mjs yml yaml conf lua txt sh mk bats"
    sources = tracked("Makefile", "*Dockerfile", *(f"*.{it}" for it in endings.split()))
    text = "".join((ROOT / name).read_text() for name in sources)
    links = set(re.findall(r"docs/[\w/-]+\.md(?:#[\w-]+)?", text))
    assert links
    assert [link for link in links if not resolves(ROOT, urlsplit(link))] == []


@pytest.mark.parametrize(
    ("index", "folder"), [("README.md", "docs"), ("docs/dev/development.md", "docs/dev")]
)
def test_the_first_page_leads_to_every_other(index, folder):
    page = Page(index)
    reached = {page.path} | {page.path.parent / urlsplit(it).path for it in page.links()}
    assert {ROOT / it for it in tracked(f":(glob){folder}/*.md")} - reached == set()


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_every_make_target_exists(page):
    rules = "".join((ROOT / name).read_text() for name in tracked("Makefile", "*.mk"))
    code = "\n".join(page.inline_code() + page.blocks("sh"))
    named = re.findall(r"^(?:sudo )?make ([\w-]+)", code, re.M)
    assert [it for it in named if not re.search(rf"^([\w-]+ )*{it}\b[\w -]*:", rules, re.M)] == []
